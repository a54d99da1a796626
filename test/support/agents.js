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
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PROGRAMS = fileURLToPath(new URL('../agents/node_modules/.bin', import.meta.url));
const DUMMY_KEY = 'dummy';

/** For each runtime: writes its config files under `home`, and returns its variables. */
const SETUPS = {
  claude: (url) => ({
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: DUMMY_KEY,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    DISABLE_ERROR_REPORTING: '1',
    DISABLE_TELEMETRY: '1',
  }),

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
};

/** The runtimes that have a real program here. */
export const AGENTS = Object.keys(SETUPS);

export function agentProgram(runtime) {
  const program = join(PROGRAMS, runtime);
  if (!existsSync(program)) throw new Error(`${program} is missing. Run \`npm ci\` in test/agents.`);
  return program;
}

/** A whole environment, built from nothing. HOME, where the agent keeps its conversations, is `scratchDir/home`. */
export function agentEnvironment(runtime, model, scratchDir) {
  const home = join(scratchDir, 'home');
  mkdirSync(home, { recursive: true });
  return {
    PATH: [dirname(agentProgram(runtime)), dirname(process.execPath), '/usr/bin', '/bin'].join(delimiter),
    HOME: home,
    ...SETUPS[runtime](model.url, home),
  };
}
