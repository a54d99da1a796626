import type { Usage } from '../protocol/outcomes.ts';
import type { GateStatusName, Position, RunState, StepOutcome } from '../protocol/workflow.ts';
import type { ConfirmationRecord, Steering } from '../run/record.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

/** One attempt at setup, a step or a gate. */
export interface StepRecord {
  lease: number;
  /** The Temporal execution that asked. A Reset makes a new one, whose steps are new steps. */
  execution: string;
  /** What the attempt started from. */
  state: RunState;
  name: string;
  startedAt: number;
  endedAt: number | null;
  /** The run's, when the attempt began. */
  usage: Usage;
  /** Set if a takeover cut the attempt off: the run's usage then, with what the old host has since reported. */
  usageWhenCutOff?: Usage;
  /** Set for work beside the attempt's own, which has no row. It tells that work's ids from the others'. */
  lane?: string;
  /** The label of the agent that had it, where there is a list. */
  agent?: string;
  /** Set for an agent's first attempt after it has taken over. */
  tookOver?: { cause: string; afterStall: boolean };
  sessionId?: string;
  /** The conversation of an earlier try at this very step, which was cut short. */
  earlierSessionId?: string;
  /** What people had said that went into its prompt. */
  steering?: readonly Steering[];
  /** The agent has finished. If the attempt is cut short now, only its checkpoint is left to make: `position`, if that was after the run's end. */
  agentDone?: { blocked?: string; nothing?: string; title?: string; position?: Position };
  /** The start of the agent's final message. */
  said?: string;
  /** For an `ask` step that a person said no to: what the next turn is told. */
  rejection?: Steering;
  /** Its `if` has not said yes, so the step itself has not begun. */
  undecided?: boolean;
  /** Its `if` said no. */
  skipped?: boolean;
  /** Protected paths that were put back. */
  restored?: string[];
  /** For a gate: it was given files that Pawl had taken a secret out of, with no agent's turn since, or that have conflict markers. */
  altered?: boolean;
  /** For a turn's first gate: the worktree held nothing that a clean checkout lacks. */
  pristine?: boolean;
  confirmation?: ConfirmationRecord;
  /** The gate that failed when its pass was confirmed. The evidence is then that gate's. */
  failedGate?: { index: number; name: string };
  /** Absent until the attempt has finished. */
  outcome?: StepOutcome;
  evidence?: GateEvidence;
}

export interface GateEvidence {
  status: GateStatusName;
  /** One line, such as "exit 1". */
  summary: string;
  /** What the agent is shown, unless the gate is hidden. */
  feedback: string;
  /** The same for the same evidence, whatever its times and addresses. */
  fingerprint: string;
  /** The receipts of its commands. */
  executions: string[];
  /** It has both passed and failed on this tree. */
  flaky?: boolean;
  /** Every failing test, when they are known. */
  failing?: string[];
  /** What its command lacks, if it failed because it cannot work, and not because it found a fault. */
  missing?: string;
  /** The digest of the tests that were seen, at the baseline and with a pass. Absent if no known runner was. */
  tests?: string;
  /** Of a pass with `knownFailures`: the tests that failed, as they did at the baseline. */
  stillRed?: string[];
  /** Of a pass with `knownFailures`: how many of the baseline's failures are gone. */
  fixed?: number;
  /** The name of the file that has its whole output, if the feedback has only a part. */
  log?: string;
  value?: number;
  /** A metric's, of which `value` is the median. */
  readings?: number[];
  gain?: boolean;
  /** The digest of what was looked at beside the tree: a judge's rubric, or a file. */
  subject?: string;
  /** A judge's, as lines, which its next review must answer for. */
  findings?: string[];
  /** The digest of the maker's dispute when the judge was asked. */
  disputed?: string;
  /** A dispute had the judge asked about the same work again. */
  appeal?: boolean;
  /** The place of the judge's agent in its list, unless that is the first. */
  by?: number;
  /** What the same agent gave the best checkpoint, where another had scored that. */
  ofBest?: { tree: string; value?: number };
}

/** The gate that a step's evidence speaks of. */
export function gateOf({ state: { next }, name, failedGate }: StepRecord): StepRecord['failedGate'] {
  return next.kind === 'gate' ? { index: next.index, name } : failedGate;
}

/** Only steps that lead to the run's present count: a Reset or a repeat supersedes those after it. */
export class Steps {
  constructor(private readonly db: Db) {}

  async begin(runId: string, step: StepRecord): Promise<void> {
    const { serial, turn } = step.state;
    await this.db
      .updateTable('steps')
      .set({ superseded: 1 })
      .where('run_id', '=', runId)
      .where('serial', '>=', serial)
      .execute();
    await this.db
      .insertInto('steps')
      .values({ run_id: runId, lease: step.lease, serial, turn, superseded: 0, doc: JSON.stringify(step) })
      .execute();
  }

  /** Only a gate's row has a tree and a fingerprint: they say what was checked, and with what answer. */
  async save(runId: string, step: StepRecord): Promise<void> {
    const { evidence, state, outcome, lane } = step;
    if (lane) return;
    const waited =
      outcome?.kind === 'pending' || (outcome?.kind === 'delegated' && outcome.children.length === 0);
    await this.db
      .updateTable('steps')
      .set({
        waited: Number(waited),
        tree: evidence ? state.position.tree : null,
        fingerprint: evidence?.fingerprint ?? null,
        doc: JSON.stringify(step),
      })
      .where('run_id', '=', runId)
      .where('lease', '=', step.lease)
      .execute();
  }

  async get(runId: string, lease: number): Promise<StepRecord | undefined> {
    const query = this.db
      .selectFrom('steps')
      .select('doc')
      .where('run_id', '=', runId)
      .where('lease', '=', lease);
    return parseDoc(await query.executeTakeFirst());
  }

  async atSerial(runId: string, serial: number): Promise<StepRecord | undefined> {
    return parseDoc(await this.current(runId).where('serial', '=', serial).executeTakeFirst());
  }

  /** Of all, or of those before a serial. */
  async latest(runId: string, before?: number): Promise<StepRecord | undefined> {
    const steps =
      before === undefined ? this.current(runId) : this.current(runId).where('serial', '<', before);
    return parseDoc(await steps.orderBy('serial', 'desc').limit(1).executeTakeFirst());
  }

  /** Gives a rerun the steps before `serial`, under the same leases. */
  async copy(from: string, to: string, serial: number, { gates }: { gates: boolean }): Promise<void> {
    const columns = [
      'lease',
      'serial',
      'turn',
      'superseded',
      'waited',
      'tree',
      'fingerprint',
      'doc',
    ] as const;
    const rows = this.db
      .selectFrom('steps')
      .select((row) => [row.cast<string>(row.val(to), 'text').as('run_id'), ...columns])
      .where('run_id', '=', from)
      .where('superseded', '=', 0)
      .where('serial', '<', serial)
      .$if(!gates, (query) => query.where('fingerprint', 'is', null));
    await this.db
      .insertInto('steps')
      .columns(['run_id', ...columns])
      .expression(rows)
      .execute();
  }

  /** From `turn` on, in order. The polls of a `wait` gate that found it pending are left out. */
  async since(runId: string, turn: number): Promise<StepRecord[]> {
    const query = this.current(runId).where('turn', '>=', turn).where('waited', '=', 0);
    return parseDocs<StepRecord>(await query.execute()).sort((a, b) => a.lease - b.lease);
  }

  /** The gates that ran before the first turn, in order. A run that has caught up has those of its new base. */
  async baseline(runId: string): Promise<StepRecord[]> {
    const query = this.current(runId).where('turn', '=', 0).where('fingerprint', 'is not', null);
    const all = parseDocs<StepRecord>(await query.orderBy('lease').execute());
    return [...new Map(all.map((step) => [step.name, step])).values()];
  }

  /** The latest gates that ran on this tree, newest first. */
  async checksOf(runId: string, tree: string): Promise<StepRecord[]> {
    return parseDocs(
      await this.current(runId).where('tree', '=', tree).orderBy('serial', 'desc').limit(200).execute(),
    );
  }

  /** A judge's latest verdicts, newest first. */
  async reviews(runId: string, name: string): Promise<StepRecord[]> {
    const query = this.holding(runId, `"name":${JSON.stringify(name)},`, '"findings":[')
      .where('fingerprint', 'is not', null)
      .orderBy('serial', 'desc')
      .limit(20);
    return parseDocs<StepRecord>(await query.execute()).filter(
      (step) => step.name === name && step.evidence?.findings,
    );
  }

  /** Those at which another agent took over, in order. */
  async handOvers(runId: string): Promise<StepRecord[]> {
    return parseDocs(await this.holding(runId, '"tookOver":{').orderBy('serial').execute());
  }

  async hasFingerprint(runId: string, fingerprint: string): Promise<boolean> {
    const row = await this.current(runId).where('fingerprint', '=', fingerprint).limit(1).executeTakeFirst();
    return row !== undefined;
  }

  /** At least the steps whose JSON holds each of `parts`. The two databases have no way in common to read a field. */
  private holding(runId: string, ...parts: string[]) {
    return parts.reduce(
      (query, part) => query.where('doc', 'like', `%${part.replace(/[%\\]/g, '_')}%`),
      this.current(runId),
    );
  }

  private current(runId: string) {
    return this.db.selectFrom('steps').select('doc').where('run_id', '=', runId).where('superseded', '=', 0);
  }
}
