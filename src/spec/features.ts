/** What Pawl can do, as `pawl features` lists it. */
import { type Listing, RUNTIME_KINDS } from './capabilities.ts';
import { GATE_KINDS } from './gates.ts';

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

type Row = [name: string, Feature['stage'], Feature['default'], setBy: string, description: string];

function rowOf(name: string, [stage, description]: Listing, setBy: string): Row {
  return [name, stage, 'off', setBy, description];
}

// biome-ignore format: a table reads best with a row a line
const TABLE: Row[] = [
  ...Object.entries(RUNTIME_KINDS).map(([name, { feature, program }]) =>
    rowOf(`runtime.${name}`, feature, `${program ? 'agent' : 'agent.runtime'}: ${name}`)),
  ['session-resume', 'stable', 'on', 'agent.session', 'Later turns continue the conversation'],
  ['permissions', 'beta', 'on', 'agent.permissions', 'The runtime confines the agent to its worktree'],
  ['action-approvals', 'beta', 'off', 'agent.approvals', 'Rules, or a person, decide on each action'],
  ['action-classifier', 'experimental', 'off', 'agent.approvals.otherwise: classify', 'A model decides on actions that no rule covers'],
  ['sandbox', 'beta', 'on', 'workspace.sandbox', 'Setup, agents and gates are confined'],
  ['confirmation', 'beta', 'on', 'confirm', "A pass must hold in a clean checkout, and with the base's checks"],
  ['protected-paths', 'stable', 'off', 'workspace.protect', 'Paths are put back after each turn'],
  ['baseline', 'stable', 'on', 'baseline', 'No agent starts when the gates pass already'],
  ...Object.entries(GATE_KINDS).map(([name, { feature }]) => rowOf(`gate.${name}`, feature, `verification: ${name}`)),
  ['turn-and-time-limits', 'stable', 'on', 'stop.maxTurns, stop.maxDuration', 'A run ends when either is spent'],
  ['cost-limits', 'beta', 'on', 'stop.maxCostUsd, stop.maxTokens', 'A run ends at $25, unless the spec says otherwise'],
  ['rerun', 'stable', 'on', 'pawl rerun', 'A linked run from any stored step'],
  ['continue', 'beta', 'on', 'pawl continue', 'A finished run is asked for more'],
  ['inbox', 'beta', 'on', 'pawl inbox', 'What needs a person, the most urgent first'],
  ['steps', 'beta', 'off', 'steps', 'Several agents, commands and loops in a turn'],
  ['parallel-steps', 'beta', 'off', 'steps: parallel', 'Read-only steps run at once'],
  ['ask-steps', 'beta', 'off', 'steps: ask', 'A person says yes before the next step acts'],
  ['until', 'beta', 'off', 'until', 'Sound turns are kept until other gates say that the work is done'],
  ['external-state', 'beta', 'off', 'workspace.state', 'Work outside git is judged by evidence, and never rolled back'],
  ['worklists', 'beta', 'off', 'forEach', 'A child run for each item'],
  ['fallback', 'beta', 'off', 'agent: [a, b]', 'The next agent takes over on a limit, a failure or a stall'],
  ['candidates', 'beta', 'off', 'candidates', 'Several tries race on one budget, and the winner is delivered'],
  ['triggers', 'beta', 'off', 'trigger, pawl apply', 'Schedules, webhooks, polls and chains'],
  ['delivery', 'beta', 'off', 'deliver', 'Pull requests, pushes, merges and commands after a success'],
  ['following', 'beta', 'off', 'pullRequest.follow, pullRequest.merge', 'A pull request is seen through checks, reviews and conflicts to its merge'],
  ['notifications', 'beta', 'off', 'notify', 'A webhook or a command when a run ends or asks'],
  ['memory.sqlite', 'beta', 'on', 'memory', 'Runs remember, in the store'],
  ['memory.markdown', 'beta', 'off', 'memory: markdown', 'Runs remember, in files'],
  ['memory.hindsight', 'experimental', 'off', 'memory: hindsight', 'Runs remember, in a Hindsight server'],
  ['secret-masking', 'stable', 'on', 'always', 'Secrets are masked before they are stored'],
  ['secret-screening', 'beta', 'on', 'workspace.allowSecrets', 'A secret that the base lacks enters no checkpoint'],
  ['http-api', 'stable', 'on', 'PAWL_LISTEN', 'Runs, sessions and event streams, on loopback'],
  ['web-page', 'beta', 'on', 'pawl open', 'The inbox, runs and loops in a browser'],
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
