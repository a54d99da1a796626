/**
 * Runs the real agent programs, as pinned in test/agents, against the scripted model and nothing else.
 *
 *   const model = await startModel([{ shell: 'echo hi > a.txt' }, { text: 'Done.' }]);
 *   const env = agentEnvironment('claude', model, scratchDir);
 *   spawn(pawl, ['run', 'loop.yaml'], { env: { ...env, PAWL_HOME } });   // the spec says `agent: claude`
 *
 * Never merge `process.env` into the result: with a developer's own keys and settings, these
 * programs call their vendors.
 */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The launchers in `bin` come first: they choose among the pinned copies of a program. */
const PROGRAM_DIRS = ['bin', 'node_modules/.bin'].map((dir) =>
  fileURLToPath(new URL(`../agents/${dir}`, import.meta.url)),
);
const DUMMY_KEY = 'dummy';
/** What pi and opencode know of the scripted models `m1` and `m2`. Prices are in USD per million tokens. */
const MODELS = ['m1', 'm2'];
const WINDOW = 128_000;
const PRICE = { input: 3, output: 15 };

/** The current release of pi needs Node 22.19: the one that runs the tests, or `PAWL_TEST_NODE22`. */
export const NODE22 =
  process.versions.node.localeCompare('22.19', 'en', { numeric: true }) >= 0
    ? process.execPath
    : process.env.PAWL_TEST_NODE22;

function writeJson(path, value) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify(value));
}

function setUpOpencode(url, home) {
  const model = { limit: { context: WINDOW, output: 4096 }, cost: { ...PRICE, cache_read: 0.3 } };
  const config = join(home, '.config/opencode');
  writeJson(join(config, 'opencode.json'), {
    model: 'scripted/m1',
    enabled_providers: ['scripted'],
    // Naming a conversation would take a reply from the script.
    agent: { title: { disable: true } },
    provider: {
      scripted: {
        npm: '@ai-sdk/openai-compatible',
        options: { baseURL: `${url}/v1`, apiKey: DUMMY_KEY },
        models: Object.fromEntries(MODELS.map((id) => [id, model])),
      },
    },
  });
  // Installing its plugin library and reading its catalogue of models are half of the time that it takes to start.
  mkdirSync(join(config, 'node_modules'), { recursive: true });
  writeJson(join(config, 'package-lock.json'), {
    packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } },
  });
  writeJson(join(config, 'catalogue.json'), {});
  const off = ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS', 'LSP_DOWNLOAD'];
  return {
    ...Object.fromEntries(off.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
    OPENCODE_PURE: '1',
    OPENCODE_MODELS_PATH: join(config, 'catalogue.json'),
    npm_config_offline: 'true',
  };
}

/** For each runtime: writes its config files under `home`, and returns its variables. */
const SETUPS = {
  claude(url, home) {
    // Before a fetch it would ask its vendor about the host.
    writeJson(join(home, '.claude/settings.json'), { skipWebFetchPreflight: true });
    return {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: DUMMY_KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_AUTOUPDATER: '1',
      DISABLE_ERROR_REPORTING: '1',
      DISABLE_TELEMETRY: '1',
    };
  },

  codex(url, home) {
    mkdirSync(join(home, '.codex'), { recursive: true });
    // The tools that codex offers depend on the model's name, and the scripted model calls this one's.
    const config = `
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`;
    writeFileSync(join(home, '.codex', 'config.toml'), config);
    return { SCRIPTED_KEY: DUMMY_KEY };
  },

  pi(url, home) {
    const cost = { ...PRICE, cacheRead: 0.3, cacheWrite: 0 };
    const models = MODELS.map((id) => ({ id, contextWindow: WINDOW, maxTokens: 4096, cost }));
    writeJson(join(home, '.pi/agent/models.json'), {
      providers: { scripted: { baseUrl: `${url}/v1`, api: 'openai-completions', apiKey: DUMMY_KEY, models } },
    });
    writeJson(join(home, '.pi/agent/settings.json'), {
      defaultProvider: 'scripted',
      defaultModel: 'm1',
      retry: { baseDelayMs: 50 },
    });
    return { PI_OFFLINE: '1', PI_TELEMETRY: '0', PI_SKIP_VERSION_CHECK: '1', ...(NODE22 && { NODE22 }) };
  },

  opencode: setUpOpencode,
  /** For `run: opencode acp`. */
  acp: setUpOpencode,
};

/** The runtimes that have a real program here. */
export const AGENTS = Object.keys(SETUPS);

export function agentProgram(runtime) {
  if (runtime === 'acp') return '';
  const program = PROGRAM_DIRS.map((dir) => join(dir, runtime)).find(existsSync);
  if (!program) throw new Error(`${runtime} is missing. Run \`npm ci\` in test/agents.`);
  return program;
}

/** pi and opencode search with ripgrep, and would download it. Codex's package holds one. */
function ripgrepDirs() {
  const scope = fileURLToPath(new URL('../agents/node_modules/@openai', import.meta.url));
  const inside = (dir) => (existsSync(dir) ? readdirSync(dir).map((name) => join(dir, name)) : []);
  return inside(scope).flatMap((each) => inside(join(each, 'vendor')).map((dir) => join(dir, 'codex-path')));
}

/** A whole environment, built from nothing. HOME, where the agent keeps its conversations, is `scratchDir/home`. */
export function agentEnvironment(runtime, model, scratchDir) {
  const home = join(scratchDir, 'home');
  mkdirSync(home, { recursive: true });
  return {
    PATH: [...PROGRAM_DIRS, dirname(process.execPath), '/usr/bin', '/bin', ...ripgrepDirs()].join(delimiter),
    HOME: home,
    ...SETUPS[runtime](model.url, home),
  };
}
