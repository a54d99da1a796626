import type { Usage } from '../protocol/outcomes.ts';
import type { AgentPlan } from '../spec/plan.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

export type RiskReason =
  'repeated-compaction' | 'context-nearly-full' | 'repeated-failures' | 'model-changed';

/** One conversation with an agent. */
export interface SessionRecord {
  id: string;
  runId: string;
  step: string;
  runtime: string;
  /** The runtime's own id for the conversation, once it has given one. */
  threadId: string | null;
  /** The adapter's note about the conversation. */
  memo?: Record<string, string | number>;
  /** The conversation is another's, and is to be continued in a copy. */
  fork?: boolean;
  /** The latest turn that it worked in. */
  turn?: number;
  /** The conversation's files are on a host that no longer has the run. */
  stranded?: boolean;
  requestedModel: string | null;
  effectiveModel: string | null;
  /** Such as "a to b". */
  modelChange?: string;
  /** What it has spent in this run. */
  usage?: Usage;
  /** It gives a verdict or a list, and takes no step. */
  isJudge?: boolean;
  compactions: number;
  context?: { usedTokens: number; windowTokens?: number };
  /** Attempts running that have failed. */
  failures: number;
  /** The risks that have been announced. */
  risks: RiskReason[];
  health: 'normal' | 'risk' | 'rotate';
  startedAt: number;
  endedAt: number | null;
}

export function blankSession(id: string, runId: string, step: string, agent: AgentPlan): SessionRecord {
  return {
    id,
    runId,
    step,
    runtime: agent.runtime,
    threadId: null,
    requestedModel: agent.model ?? null,
    effectiveModel: null,
    compactions: 0,
    failures: 0,
    risks: [],
    health: 'normal',
    startedAt: Date.now(),
    endedAt: null,
  };
}

export class Sessions {
  constructor(private readonly db: Db) {}

  async get(id: string): Promise<SessionRecord | undefined> {
    return parseDoc(
      await this.db.selectFrom('sessions').select('doc').where('id', '=', id).executeTakeFirst(),
    );
  }

  async ofRun(runId: string): Promise<SessionRecord[]> {
    return parseDocs(
      await this.db.selectFrom('sessions').select('doc').where('run_id', '=', runId).execute(),
    );
  }

  async save(session: SessionRecord): Promise<void> {
    const doc = JSON.stringify(session);
    await this.db
      .insertInto('sessions')
      .values({ id: session.id, run_id: session.runId, doc })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ doc }))
      .execute();
  }
}
