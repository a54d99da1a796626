import type { RuntimeName } from './plan.ts';

/** What a runtime can do. Validation refuses a spec that asks a runtime for more. */
export interface Capabilities {
  /** The program that the runtime looks for on PATH, if it has one. */
  program: string | null;
  /** A later turn can continue an earlier turn's conversation. */
  resume: boolean;
  reportsTokens: boolean;
  reportsCost: boolean;
  reportsToolCalls: boolean;
}

export const CAPABILITIES: Record<RuntimeName, Capabilities> = {
  claude: { program: 'claude', resume: true, reportsTokens: true, reportsCost: true, reportsToolCalls: true },
  codex: { program: 'codex', resume: true, reportsTokens: true, reportsCost: false, reportsToolCalls: true },
  command: {
    program: null,
    resume: false,
    reportsTokens: false,
    reportsCost: false,
    reportsToolCalls: false,
  },
  scripted: { program: null, resume: true, reportsTokens: true, reportsCost: true, reportsToolCalls: true },
};
