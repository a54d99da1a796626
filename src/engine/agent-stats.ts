/** Adds runs up by agent. Spend goes to whoever spent it, and a good result is shared by those whose work is in it. */
import { NO_USAGE, sumUsage, tokensOf } from '../protocol/outcomes.ts';
import type { AgentStats } from '../protocol/stats.ts';
import { type RunRecord, winnerOf } from '../run/record.ts';
import { labelOf } from '../spec/plan.ts';
import type { SessionRecord } from '../store/sessions.ts';
import type { StepRecord } from '../store/steps.ts';
import type { EngineContext } from './context.ts';
import { type ByParent, isAccepted, runsByParent, type StatsFilter } from './stats.ts';
import { turnsOf } from './turns.ts';

/** A step that an agent finished. */
interface Part {
  agent: string;
  step: StepRecord;
  /** It counts towards the run's result. */
  earns: boolean;
  isPriced: boolean;
}

/** By label. */
export async function agentStats(context: EngineContext, filter: StatsFilter): Promise<AgentStats[]> {
  const children = await runsByParent(context, filter);
  const tally = new Tally(context, children);
  for (const run of children.get(null) ?? []) await tally.add(run, false);
  return tally.rows();
}

class Tally {
  private readonly agents = new Map<string, AgentStats>();
  /** Of each agent's `accepted`, what came with a known cost. */
  private readonly paidFor = new Map<string, number>();

  constructor(
    private readonly context: EngineContext,
    private readonly children: ByParent,
  ) {}

  /** `isCounted`: a run above it was accepted, with this one's commits. */
  async add(run: RunRecord, isCounted: boolean): Promise<void> {
    const parts = await partsOf(this.context, run);
    await this.addWork(run, parts);
    // A race is judged by its candidates' runs.
    if (run.state === 'success' && !run.candidates)
      for (const [{ agent }, share] of sharesOf(parts)) this.of(agent).successes += share;

    const changed = run.position && run.workspace && run.position.tree !== run.workspace.baseTree;
    const accepted = !isCounted && Boolean(changed) && (await isAccepted(this.context, run));
    for (const [{ agent, isPriced }, share] of accepted ? sharesOf(await this.partsIn(run)) : []) {
      this.of(agent).accepted += share;
      if (isPriced) this.paidFor.set(agent, (this.paidFor.get(agent) ?? 0) + share);
    }
    for (const child of this.children.get(run.id) ?? []) await this.add(child, isCounted || accepted);
  }

  rows(): AgentStats[] {
    const round = (amount: number) => Math.round(amount * 1e6) / 1e6;
    const finish = (row: AgentStats) => {
      const [cost, paidFor] = [row.usage.costUsd, this.paidFor.get(row.agent)];
      const costPerAcceptedUsd = cost !== null && paidFor ? round(cost / paidFor) : null;
      return { ...row, successes: round(row.successes), accepted: round(row.accepted), costPerAcceptedUsd };
    };
    return [...this.agents.values()].map(finish).sort((a, b) => a.agent.localeCompare(b.agent));
  }

  private async addWork(run: RunRecord, parts: Part[]): Promise<void> {
    const { runs, sessions } = this.context.store;
    // The others are a rerun's, from the run before it.
    const own = parts.filter(({ step }) => step.startedAt >= run.startedAt);
    const workers = new Set(own.map(({ agent }) => agent));
    for (const session of await sessions.ofRun(run.id)) {
      const { usage, isJudge } = session;
      if (!usage || !(usage.costUsd || tokensOf(usage))) continue;
      const row = this.of(agentIn(session));
      const key = isJudge ? 'judging' : 'usage';
      row[key] = sumUsage([row[key], usage]);
      if (!isJudge) workers.add(row.agent);
    }
    const race = run.candidate && run.state === 'cancelled' && (await runs.get(run.parent ?? ''));
    for (const agent of workers) {
      const row = this.of(agent);
      const finished = own.filter((part) => part.agent === agent);
      row.turns += new Set(finished.map(({ step }) => step.state.turn)).size;
      if (finished.some(({ isPriced }) => !isPriced)) row.unpriced += 1;
      if (race && winnerOf(race)) row.outraced += 1;
      else if (!run.candidates) row.runs += 1;
    }
  }

  /** Its own, and those of the children whose work it took. */
  private async partsIn(run: RunRecord): Promise<Part[]> {
    const taken = run.candidates
      ? [await this.context.store.runs.get(winnerOf(run)?.runId ?? '')]
      : [...run.lineage, run]
          .flatMap(({ id }) => this.children.get(id) ?? [])
          .filter(({ state }) => state === 'success');
    const parts = await partsOf(this.context, run);
    for (const child of taken) if (child) parts.push(...(await this.partsIn(child)));
    return parts;
  }

  private of(agent: string): AgentStats {
    const counts = { runs: 0, successes: 0, outraced: 0, turns: 0, accepted: 0, unpriced: 0 };
    const row = this.agents.get(agent) ?? {
      agent,
      ...counts,
      usage: NO_USAGE,
      judging: NO_USAGE,
      costPerAcceptedUsd: null,
    };
    this.agents.set(agent, row);
    return row;
  }
}

function agentIn({ runtime, requestedModel }: SessionRecord): string {
  return labelOf({ runtime, model: requestedModel });
}

async function partsOf({ store }: EngineContext, run: RunRecord): Promise<Part[]> {
  const records = await store.steps.since(run.id, 0);
  const rosters = records.at(-1)?.state.rosters;
  const parts: Part[] = [];
  for (const { steps, rolledBack } of turnsOf(run, records))
    for (const step of steps) {
      const { outcome, sessionId, state } = step;
      const session = outcome?.kind === 'worked' && sessionId && (await store.sessions.get(sessionId));
      if (!session || state.next.kind !== 'step') continue;
      const post = `step ${state.next.index}`;
      // Under a ratchet every search ends in a stall, and each turn that was kept is a gain.
      const stalled = !state.best && rosters?.[post]?.out[state.rosters?.[post]?.at ?? 0]?.why === 'stall';
      const isPriced = typeof session.usage?.costUsd === 'number';
      parts.push({ agent: agentIn(session), step, earns: !rolledBack && !stalled, isPriced });
    }
  return parts;
}

function sharesOf(parts: Part[]): [Part, number][] {
  const earning = parts.filter(({ earns }) => earns);
  return earning.map((part) => [part, 1 / earning.length]);
}
