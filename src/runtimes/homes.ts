/** Where each agent program keeps its own things, for the sandbox. */
import { join } from 'node:path';
import { type Environment, foldersOf } from '../protocol/home.ts';

export interface ProgramHome {
  /** Hold its conversations and its login, and are made if they are missing. */
  folders: string[];
  /** What it would obey or run later, outside, with the text that says nothing. Null is for a folder. */
  settings: Record<string, string | null>;
  /** Folders that it fills for one process, and that another could run. */
  scratch?: string[];
  /** Hidden from every other command. */
  logins: string[];
  /** The names of the secret variables that it logs in with. */
  variables: RegExp;
  /** Settings that may name more such variables, as a custom provider's do. */
  naming?: string[];
  /** The credential stores of a cloud that it has been told to use. */
  clouds?: string[];
}

const PROVIDERS =
  /^(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE_GENERATIVE_AI|OPENROUTER|OPENCODE|GROQ|MISTRAL|XAI|DEEPSEEK|CEREBRAS|TOGETHER|FIREWORKS|MOONSHOT|KIMI|MINIMAX|ZAI|AI_GATEWAY|OLLAMA)_|^AWS_BEARER_TOKEN_BEDROCK$/;

export const HOMES: Record<string, (env: Environment) => ProgramHome> = {
  claude(env) {
    const { home, config } = foldersOf(env);
    const folder = env.CLAUDE_CONFIG_DIR || join(home, '.claude');
    const [bedrock, vertex] = [env.CLAUDE_CODE_USE_BEDROCK, env.CLAUDE_CODE_USE_VERTEX];
    return {
      folders: [folder],
      settings: {
        ...inFolder(folder, { 'settings.json': '{}\n', 'settings.local.json': '{}\n', 'CLAUDE.md': '' }),
        ...inFolder(folder, folders('agents commands skills plugins hooks rules output-styles local')),
        ...(env.CLAUDE_CONFIG_DIR && inFolder(folder, { '.claude.json': '{}\n' })),
      },
      scratch: ['shell-snapshots', 'session-env', 'backups', 'ide'].map((name) => join(folder, name)),
      logins: [join(folder, '.credentials.json'), join(folder, 'ide')],
      variables: bedrock ? /^(ANTHROPIC|CLAUDE_CODE|AWS)_/ : /^(ANTHROPIC|CLAUDE_CODE)_/,
      clouds: [
        ...(bedrock
          ? [join(home, '.aws'), env.AWS_SHARED_CREDENTIALS_FILE, env.AWS_WEB_IDENTITY_TOKEN_FILE]
          : []),
        ...(vertex
          ? [env.CLOUDSDK_CONFIG || join(config, 'gcloud'), env.GOOGLE_APPLICATION_CREDENTIALS]
          : []),
      ].flatMap((path) => path || []),
    };
  },
  codex(env) {
    const folder = env.CODEX_HOME || join(foldersOf(env).home, '.codex');
    return {
      folders: [folder],
      settings: inFolder(folder, {
        'config.toml': '',
        'hooks.json': '{}\n',
        '.env': '',
        'AGENTS.md': '',
        'AGENTS.override.md': '',
        ...folders('rules prompts skills plugins agents packages'),
      }),
      scratch: ['shell_snapshots', 'tmp'].map((name) => join(folder, name)),
      logins: [join(folder, 'auth.json'), join(folder, '.credentials.json')],
      variables: /^(OPENAI|AZURE_OPENAI|CODEX)_/,
      naming: [join(folder, 'config.toml')],
    };
  },
  pi(env) {
    const folder = env.PI_CODING_AGENT_DIR || join(foldersOf(env).home, '.pi/agent');
    return {
      folders: [folder],
      settings: inFolder(folder, {
        'settings.json': '{}\n',
        'models.json': '{"providers":{}}\n',
        'AGENTS.md': '',
        ...folders('extensions skills prompts git npm bin'),
      }),
      logins: [join(folder, 'auth.json')],
      variables: PROVIDERS,
      naming: [join(folder, 'models.json')],
    };
  },
  opencode(env) {
    const { config, data, state } = foldersOf(env);
    return {
      folders: [join(data, 'opencode'), join(state, 'opencode')],
      settings: {
        [join(config, 'opencode')]: null,
        // It fails if it cannot write this.
        [join(config, 'opencode/.gitignore')]: 'node_modules\n',
        [join(data, 'opencode/bin')]: null,
      },
      logins: ['auth.json', 'mcp-auth.json'].map((name) => join(data, 'opencode', name)),
      variables: PROVIDERS,
      naming: ['opencode.json', 'opencode.jsonc'].map((name) => join(config, 'opencode', name)),
    };
  },
};

function folders(names: string): Record<string, null> {
  return Object.fromEntries(names.split(' ').map((name) => [name, null]));
}

function inFolder(folder: string, entries: ProgramHome['settings']): ProgramHome['settings'] {
  return Object.fromEntries(Object.entries(entries).map(([name, text]) => [join(folder, name), text]));
}
