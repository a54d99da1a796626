/** What Pawl can do, as `pawl features` lists it. */

/** How far a capability is proven. Its keys and output keep working in later releases at every stage. */
export const STAGES = {
  stable: 'It is complete, and depends on nothing that changes outside Pawl.',
  beta: 'It is complete, but young, or depends on outside programs that change often.',
  experimental: 'It works in the tests, against stand-ins or in few set-ups.',
};

export interface Feature {
  name: string;
  stage: keyof typeof STAGES;
  /** Whether a person who sets nothing gets it. */
  default: 'on' | 'off';
  /** The key, option or variable that governs it. */
  setBy: string;
  description: string;
}

// biome-ignore format: a table reads best with a row a line
const TABLE: [string, Feature['stage'], Feature['default'], string, string][] = [
  ['runtime.claude', 'beta', 'off', 'agent: claude', 'Claude Code as the agent'],
  ['runtime.codex', 'beta', 'off', 'agent: codex', 'Codex as the agent'],
  ['runtime.pi', 'beta', 'off', 'agent: pi', 'pi as the agent'],
  ['runtime.opencode', 'beta', 'off', 'agent: opencode', 'OpenCode as the agent'],
  ['runtime.acp', 'experimental', 'off', 'agent.runtime: acp', 'Any agent that speaks the Agent Client Protocol'],
  ['runtime.command', 'stable', 'off', 'agent.runtime: command', 'A shell command as the agent'],
  ['runtime.scripted', 'stable', 'off', 'agent.runtime: scripted', 'A script in place of a model'],
  ['session-resume', 'stable', 'on', 'agent.session', 'Later turns continue the conversation'],
  ['permissions', 'beta', 'on', 'agent.permissions', 'The runtime confines the agent to its worktree'],
  ['action-approvals', 'beta', 'off', 'agent.approvals', 'Rules, or a person, decide on each action'],
  ['action-classifier', 'experimental', 'off', 'agent.approvals.otherwise: classify', 'A model decides on actions that no rule covers'],
  ['sandbox', 'beta', 'off', 'workspace.sandbox', 'A command prefix around setup, steps and gates'],
  ['protected-paths', 'stable', 'off', 'workspace.protect', 'Paths are put back after each turn'],
  ['baseline', 'stable', 'on', 'baseline', 'No agent starts when the gates pass already'],
  ['gate.run', 'stable', 'off', 'verification: run', 'A command must pass'],
  ['gate.metric', 'stable', 'off', 'verification: metric', 'A number must improve'],
  ['gate.diff', 'stable', 'off', 'verification: diff', 'Limits on what changed'],
  ['gate.file', 'stable', 'off', 'verification: file', 'A file must exist and fit a schema'],
  ['gate.wait', 'stable', 'off', 'verification: wait', 'A command is polled until it answers'],
  ['gate.judge', 'beta', 'off', 'verification: judge', 'A second agent reviews the work'],
  ['gate.approval', 'stable', 'off', 'verification: approval', 'A person must say yes'],
  ['turn-and-time-limits', 'stable', 'on', 'stop.maxTurns, stop.maxDuration', 'A run ends when either is spent'],
  ['cost-limits', 'beta', 'off', 'stop.maxCostUsd, stop.maxTokens', 'A run ends at the spend that its runtime reports'],
  ['rerun', 'stable', 'on', 'pawl rerun', 'A linked run from any stored step'],
  ['steps', 'beta', 'off', 'steps', 'Several agents, commands and loops in a turn'],
  ['worklists', 'beta', 'off', 'forEach', 'A child run for each item'],
  ['triggers', 'beta', 'off', 'trigger, pawl apply', 'Schedules, webhooks, polls and chains'],
  ['delivery', 'beta', 'off', 'deliver', 'Pull requests, pushes, merges and commands after a success'],
  ['notifications', 'beta', 'off', 'notify', 'A webhook or a command when a run ends or asks'],
  ['memory.sqlite', 'beta', 'on', 'memory', 'Runs remember, in the store'],
  ['memory.markdown', 'beta', 'off', 'memory: markdown', 'Runs remember, in files'],
  ['memory.hindsight', 'experimental', 'off', 'memory: hindsight', 'Runs remember, in a Hindsight server'],
  ['secret-masking', 'stable', 'on', 'always', 'Secrets are masked before they are stored'],
  ['http-api', 'stable', 'on', 'PAWL_LISTEN', 'Runs, sessions and event streams, on loopback'],
  ['web-page', 'beta', 'on', 'pawl open', 'Runs, loops and approvals in a browser'],
  ['mcp', 'beta', 'off', 'pawl mcp', 'Pawl as tools for an agent or an editor'],
  ['mcp-approvals', 'beta', 'off', 'pawl mcp --allow-approvals', 'An MCP client may answer approvals'],
  ['replay', 'experimental', 'off', 'pawl run --replay', 'An exported run is played again without a model'],
  ['postgresql', 'experimental', 'off', 'PAWL_DATABASE_URL', 'The store in PostgreSQL'],
  ['fleet', 'experimental', 'off', 'pawl worker', 'Runs on many hosts, which take over from one another'],
  ['metrics', 'beta', 'on', 'GET /metrics', 'Prometheus metrics'],
  ['traces', 'experimental', 'off', 'PAWL_TRACES', 'OpenTelemetry traces'],
];

export const FEATURES: Feature[] = TABLE.map(([name, stage, byDefault, setBy, description]) => ({
  name,
  stage,
  default: byDefault,
  setBy,
  description,
}));
