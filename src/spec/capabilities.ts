import type { PermissionMode, RuntimeName } from './plan.ts';

/** What a runtime can do. Validation refuses a spec that asks a runtime for more. */
export interface Capabilities {
  /** The program that the runtime looks for on PATH, if it has one. */
  program: string | null;
  /** The versions of that program which the tests drive. */
  testedVersions: string[];
  /** A later turn can continue an earlier turn's conversation. */
  resume: boolean;
  /** It can continue a copy of a conversation, and leave the original as it is. */
  fork: boolean;
  /** The modes that it takes. Every runtime takes `workspace`, the default, even one that confines nothing. */
  permissions: PermissionMode[];
  /** It can ask before each action, so `approvals` can be enforced. */
  asksHost: boolean;
  mcp: boolean;
  reportsTokens: boolean;
  reportsCost: boolean;
  reportsToolCalls: boolean;
  /** Tokens are reported request by request, so a turn can be stopped at a budget. */
  midTurnUsage: boolean;
  /** The program itself stops at a cost that it is given. */
  takesCostCap: boolean;
}

export const CAPABILITIES: Record<RuntimeName, Capabilities> = {
  claude: {
    program: 'claude',
    testedVersions: ['2.1.358'],
    resume: true,
    fork: true,
    permissions: ['read-only', 'workspace', 'auto', 'full'],
    asksHost: true,
    mcp: true,
    reportsTokens: true,
    reportsCost: true,
    reportsToolCalls: true,
    midTurnUsage: true,
    takesCostCap: true,
  },
  codex: {
    program: 'codex',
    testedVersions: ['0.177.3'],
    resume: true,
    fork: true,
    permissions: ['read-only', 'workspace', 'auto', 'full'],
    asksHost: false,
    mcp: true,
    reportsTokens: true,
    reportsCost: false,
    reportsToolCalls: true,
    midTurnUsage: true,
    takesCostCap: false,
  },
  pi: {
    program: 'pi',
    testedVersions: ['0.74.2', '1.10.0'],
    resume: true,
    fork: true,
    permissions: ['read-only', 'workspace', 'full'],
    asksHost: true,
    mcp: true,
    reportsTokens: true,
    reportsCost: true,
    reportsToolCalls: true,
    midTurnUsage: true,
    takesCostCap: false,
  },
  opencode: {
    program: 'opencode',
    testedVersions: ['1.19.5'],
    resume: true,
    fork: true,
    permissions: ['read-only', 'workspace', 'full'],
    asksHost: true,
    mcp: true,
    reportsTokens: true,
    reportsCost: true,
    reportsToolCalls: true,
    midTurnUsage: true,
    takesCostCap: false,
  },
  acp: {
    program: null,
    testedVersions: [],
    resume: true,
    fork: true,
    permissions: ['workspace', 'full'],
    asksHost: true,
    mcp: true,
    reportsTokens: false,
    reportsCost: false,
    reportsToolCalls: true,
    midTurnUsage: false,
    takesCostCap: false,
  },
  command: {
    program: null,
    testedVersions: [],
    resume: false,
    fork: false,
    permissions: ['workspace', 'full'],
    asksHost: false,
    mcp: false,
    reportsTokens: false,
    reportsCost: false,
    reportsToolCalls: false,
    midTurnUsage: false,
    takesCostCap: false,
  },
  scripted: {
    program: null,
    testedVersions: [],
    resume: true,
    fork: false,
    permissions: ['workspace', 'full'],
    asksHost: false,
    mcp: false,
    reportsTokens: true,
    reportsCost: true,
    reportsToolCalls: true,
    midTurnUsage: true,
    takesCostCap: false,
  },
};

/** The runtimes that need nothing but their name. */
export const PROGRAM_RUNTIMES = Object.entries(CAPABILITIES).flatMap(([name, { program }]) =>
  program ? name : [],
);
