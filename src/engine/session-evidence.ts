/** What came of a session: its commands, the files that changed, the gates' answers and signs of wear. */

import type { FileChange } from '../protocol/api.ts';
import type { EventType } from '../protocol/events.ts';
import type { SessionEvidence } from '../protocol/sessions.ts';
import { gateOf, type StepRecord } from '../store/steps.ts';
import { filesBetween } from './changes.ts';
import type { EngineContext } from './context.ts';
import type { FoundSession } from './sessions.ts';

const MAX_COMMANDS = 200;
const MAX_FILES = 1000;
const MAX_GATES = 200;
const MAX_RISKS = 20;

export async function sessionEvidence(
  context: EngineContext,
  session: FoundSession,
): Promise<SessionEvidence> {
  const { store } = context;
  const { id, run, conversation } = session;
  const steps = await store.steps.since(run.id, 0);
  const own = conversation ? steps.filter(({ sessionId }) => sessionId === id) : steps;
  const turns = new Set(own.map(({ state }) => state.turn));
  const gates = steps.flatMap((step) => {
    const [gate, { evidence, state }] = [gateOf(step)?.name, step];
    return gate && evidence && turns.has(state.turn)
      ? { turn: state.turn, gate, status: evidence.status, summary: evidence.summary }
      : [];
  });
  const { ids, total } = await executionsOf(context, session, steps);
  const receipts = await store.events.receipts(run.id, ids);
  const files = await filesOf(context, session, own);
  const lines = (kind: 'added' | 'removed') => files.reduce((sum, file) => sum + (file[kind] ?? 0), 0);
  return {
    commands: ids.flatMap((each) => receipts.get(each) ?? []),
    files: files.slice(0, MAX_FILES),
    gates: gates.slice(-MAX_GATES),
    risks: await risksOf(context, session),
    totals: { commands: total, files: files.length, added: lines('added'), removed: lines('removed') },
  };
}

/** An agent's tool calls, or for the run's own session its setup and the commands of its gates. */
async function executionsOf(
  { store }: EngineContext,
  { id, conversation }: FoundSession,
  steps: StepRecord[],
) {
  // A call has two updates: one as it starts, and one as it ends.
  const type: EventType = conversation ? 'execution.updated' : 'loop.setup.completed';
  const told = (await store.events.latest(id, [type], 2 * MAX_COMMANDS)).flatMap(({ data }) =>
    'executionId' in data ? (data.executionId ?? []) : [],
  );
  const checks = conversation ? [] : steps.flatMap(({ evidence }) => evidence?.executions ?? []);
  const ids = [...new Set([...told, ...checks])];
  const total = conversation ? await store.events.count(id, ['tool.call']) : ids.length;
  return { ids: ids.slice(-MAX_COMMANDS), total };
}

async function filesOf(
  context: EngineContext,
  { run, conversation }: FoundSession,
  own: StepRecord[],
): Promise<FileChange[]> {
  const here = await context.hosting.withCommits(run, context.workerEnv);
  const left = own.flatMap(({ outcome }) =>
    outcome && 'position' in outcome ? (outcome.position?.commit ?? []) : [],
  );
  const [from, to] = conversation
    ? [own[0]?.state.position.commit, left.at(-1)]
    : [run.workspace?.base, run.position?.commit];
  if (!from || !to || from === to) return [];
  return (await filesBetween(context, here, from, to)) ?? [];
}

async function risksOf({ store }: EngineContext, { run, conversation }: FoundSession) {
  const worn = (conversation ? [conversation] : await store.sessions.ofRun(run.id)).filter(
    ({ risks, health }) => risks.length > 0 || health !== 'normal',
  );
  const events = await Promise.all(
    worn.map(({ id }) => store.events.latest(id, ['runtime.session.risk'], MAX_RISKS)),
  );
  return events
    .flat()
    .flatMap(({ type, data }) =>
      type === 'runtime.session.risk'
        ? { reason: data.reason, evidence: data.evidence, recommendedAction: data.recommendedAction }
        : [],
    )
    .slice(-MAX_RISKS);
}
