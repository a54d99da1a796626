/**
 * The runtimes: what each can do, which keys it reads, and its program. Validation refuses a spec
 * that asks a runtime for more. The adapters are in src/runtimes, which the CLI must not load.
 */

export type PermissionMode = 'read-only' | 'workspace' | 'auto' | 'full';

const ABILITIES = [
  // A later turn can continue an earlier turn's conversation.
  'resume',
  // It can continue a copy of a conversation, and leave the original as it is.
  'fork',
  // It can ask before each action, so `approvals` can be enforced.
  'asksHost',
  'mcp',
  'reportsTokens',
  'reportsCost',
  'reportsToolCalls',
  // Tokens are reported request by request, so a turn can be stopped at a budget.
  'midTurnUsage',
  // The program itself stops at a cost that it is given.
  'takesCostCap',
] as const;
type Ability = (typeof ABILITIES)[number];

/** A row of `pawl features`. */
export type Listing = [stage: 'stable' | 'beta' | 'experimental', description: string];

type RuntimeKind = {
  feature: Listing;
  can: Ability[];
  /** Every runtime takes `workspace`, the default, even one that confines nothing. */
  permissions: PermissionMode[];
} & (
  | { program: Program; needs?: undefined; standIn?: undefined }
  | {
      program?: undefined;
      /** The key that says what to run, in place of `model`, `bin` and `args`. */
      needs: { key: 'run' | 'script'; example: string };
      /** It plays what the spec's author wrote, and spends nothing that Pawl could count or confine. */
      standIn: boolean;
    }
);

interface Program {
  /** On PATH. */
  name: string;
  /** Those that the tests drive. */
  testedVersions: string[];
  /** The argument, before a conversation's id, that opens it for a person. */
  opens: string;
  /** A command that answers one prompt on standard input. */
  ask: string;
  /** In lower case: its own files and folders in a repository, which it reads as instructions or settings. */
  settings: string[];
}

const METERED = ['reportsTokens', 'reportsToolCalls', 'midTurnUsage'] as const;

const KINDS = {
  claude: {
    feature: ['beta', 'Claude Code as the agent'],
    can: ['resume', 'fork', 'asksHost', 'mcp', ...METERED, 'reportsCost', 'takesCostCap'],
    permissions: ['read-only', 'workspace', 'auto', 'full'],
    program: {
      name: 'claude',
      testedVersions: ['2.1.358'],
      opens: '--resume',
      ask: 'claude -p',
      settings: ['.claude', '.mcp.json'],
    },
  },
  codex: {
    feature: ['beta', 'Codex as the agent'],
    can: ['resume', 'fork', 'mcp', ...METERED],
    permissions: ['read-only', 'workspace', 'auto', 'full'],
    program: {
      name: 'codex',
      testedVersions: ['0.177.3'],
      opens: 'resume',
      ask: 'codex exec --skip-git-repo-check -',
      settings: ['.codex', '.agents'],
    },
  },
  pi: {
    feature: ['beta', 'pi as the agent'],
    can: ['resume', 'fork', 'asksHost', 'mcp', ...METERED, 'reportsCost'],
    permissions: ['read-only', 'workspace', 'full'],
    program: {
      name: 'pi',
      testedVersions: ['0.74.2', '1.10.0'],
      opens: '--session',
      ask: 'pi --print',
      settings: ['.pi'],
    },
  },
  opencode: {
    feature: ['beta', 'OpenCode as the agent'],
    can: ['resume', 'fork', 'asksHost', 'mcp', ...METERED, 'reportsCost'],
    permissions: ['read-only', 'workspace', 'full'],
    program: {
      name: 'opencode',
      testedVersions: ['1.19.5'],
      opens: '--session',
      ask: 'opencode run',
      settings: ['.opencode', 'opencode.json', 'opencode.jsonc'],
    },
  },
  acp: {
    feature: ['experimental', 'Any agent that speaks the Agent Client Protocol'],
    can: ['resume', 'fork', 'asksHost', 'mcp', 'reportsToolCalls'],
    permissions: ['workspace', 'full'],
    needs: { key: 'run', example: 'opencode acp' },
    standIn: false,
  },
  command: {
    feature: ['stable', 'A shell command as the agent'],
    can: [],
    permissions: ['workspace', 'full'],
    needs: { key: 'run', example: './agent.sh' },
    standIn: true,
  },
  scripted: {
    feature: ['stable', 'A script in place of a model'],
    can: ['resume', ...METERED, 'reportsCost'],
    permissions: ['workspace', 'full'],
    needs: { key: 'script', example: 'script.yaml' },
    standIn: true,
  },
} satisfies Record<string, RuntimeKind>;

export type RuntimeName = keyof typeof KINDS;

export const RUNTIME_KINDS: Record<RuntimeName, RuntimeKind> = KINDS;
export const RUNTIME_NAMES = Object.keys(KINDS) as RuntimeName[];

/** The runtimes that need nothing but their name. */
export const PROGRAM_RUNTIMES: string[] = RUNTIME_NAMES.filter(programOf);

/** As `pawl doctor` publishes them. */
export type Capabilities = Record<Ability, boolean> & {
  program: string | null;
  testedVersions: string[];
  permissions: PermissionMode[];
};

export const CAPABILITIES = Object.fromEntries(
  Object.entries(RUNTIME_KINDS).map(([name, { can, permissions, program }]) => {
    const abilities = Object.fromEntries(ABILITIES.map((each) => [each, can.includes(each)]));
    const { testedVersions = [] } = program ?? {};
    return [name, { program: program?.name ?? null, testedVersions, permissions, ...abilities }];
  }),
) as Record<RuntimeName, Capabilities>;

export function isRuntime(name: string): name is RuntimeName {
  return Object.hasOwn(KINDS, name);
}

export function programOf(name: string): Program | undefined {
  return isRuntime(name) ? RUNTIME_KINDS[name].program : undefined;
}

export function isStandIn(name: RuntimeName): boolean {
  return RUNTIME_KINDS[name].standIn === true;
}

export function canBeReadOnly(name: RuntimeName): boolean {
  return RUNTIME_KINDS[name].permissions.includes('read-only');
}

/** Whether it may report tokens or cost. Of the agents that speak ACP, some do. */
export function canBeMetered(name: RuntimeName): boolean {
  return CAPABILITIES[name].reportsTokens || !isStandIn(name);
}
