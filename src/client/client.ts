/** The typed client of the HTTP API. Every surface goes through it. */

import type {
  Accepted,
  AnswerRequest,
  Approval,
  Collected,
  ContinueRequest,
  Diff,
  GcRequest,
  Health,
  LogPage,
  OpenApproval,
  Orphans,
  PatchKind,
  RecurringRisk,
  RerunRequest,
  Run,
  RunFilter,
  StartRequest,
  SteerRequest,
} from '../protocol/api.ts';
import type { Bundle, ExportRequest } from '../protocol/bundle.ts';
import type { Children } from '../protocol/children.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type { Evidence } from '../protocol/evidence.ts';
import type { FleetWorker } from '../protocol/fleet.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Outline } from '../protocol/outline.ts';
import type { Followed } from '../protocol/pull-request.ts';
import type { AgentStats, LoopStats } from '../protocol/stats.ts';
import { InboxClient } from './inbox.ts';
import { LoopsClient } from './loops.ts';
import { MemoryClient } from './memory.ts';
import { SessionsClient } from './sessions.ts';
import {
  type ClientOptions,
  type Endpoint,
  followStream,
  runPath,
  type StreamOptions,
  Transport,
} from './transport.ts';

export type { ClientOptions, Endpoint };

const PAGE = 500;
const LONG_POLL_MS = 25_000;

/** Wherever a method takes `run`, it is an id, a unique prefix, or `last`. */
export class PawlClient {
  readonly inbox: InboxClient;
  readonly loops: LoopsClient;
  readonly memory: MemoryClient;
  readonly sessions: SessionsClient;
  private readonly http: Transport;

  constructor(options: ClientOptions) {
    this.http = new Transport(options);
    this.inbox = new InboxClient(this.http);
    this.loops = new LoopsClient(this.http);
    this.memory = new MemoryClient(this.http);
    this.sessions = new SessionsClient(this.http);
  }

  health(signal?: AbortSignal): Promise<Health> {
    return this.http.get('/api/health', {}, signal);
  }

  start(request: StartRequest): Promise<Run> {
    return this.http.post('/api/runs', request);
  }

  /** Newest first. */
  list(filter: RunFilter = {}): Promise<Run[]> {
    return this.http.get('/api/runs', { ...filter, states: filter.states?.join(',') });
  }

  /** Of every run, registered or not. */
  loopNames(): Promise<string[]> {
    return this.http.get('/api/loop-names');
  }

  status(run: string): Promise<Run> {
    return this.http.get(runPath(run));
  }

  /** The events so far, in order. */
  async *events(run: string, afterId = 0): AsyncGenerator<PawlEvent> {
    const { id } = await this.status(run);
    for (let after = afterId; ; ) {
      const page = await this.http.get<PawlEvent[]>(runPath(id, 'events'), { afterId: after, limit: PAGE });
      yield* page;
      const last = page.at(-1);
      if (!last || page.length < PAGE) return;
      after = last.id;
    }
  }

  /** Each event once and in order of `id`, also across a lost connection, until the run has ended. */
  async *stream(run: string, options: StreamOptions = {}): AsyncGenerator<PawlEvent> {
    yield* followStream(this.http, runPath((await this.status(run)).id, 'stream'), 'id', options);
  }

  /** Each event once and in order, with its receipt. With `follow` it goes on until the run has ended. */
  async *log(run: string, { follow = false, afterId = 0 } = {}): AsyncGenerator<LogPage> {
    for (let ref = run, after = afterId; ; ) {
      const page = await this.logPage(ref, { afterId: after, waitMs: follow ? LONG_POLL_MS : 0 });
      yield page;
      if (page.entries.length < PAGE && (!follow || isFinal(page.run.state))) return;
      ref = page.run.id;
      after = page.entries.at(-1)?.event.id ?? after;
    }
  }

  /** One page of the log. With `waitMs`, it waits that long for an event of a live run. */
  logPage(
    run: string,
    page: { afterId: number; limit?: number; waitMs?: number },
    signal?: AbortSignal,
  ): Promise<LogPage> {
    return this.http.get(runPath(run, 'log'), { limit: PAGE, ...page }, signal);
  }

  children(run: string): Promise<Children> {
    return this.http.get(runPath(run, 'children'));
  }

  outline(run: string): Promise<Outline> {
    return this.http.get(runPath(run, 'outline'));
  }

  /** The run, once it has ended. */
  async wait(run: string): Promise<Run> {
    let last = await this.status(run);
    for await (const page of this.log(last.id, { follow: true, afterId: Number.MAX_SAFE_INTEGER }))
      last = page.run;
    return last;
  }

  /** From the base to the checkpoint, unless `range` names other commits. */
  diff(run: string, query: { from?: string; to?: string; patch?: PatchKind } = {}): Promise<Diff> {
    return this.http.get(runPath(run, 'diff'), query);
  }

  evidence(run: string): Promise<Evidence> {
    return this.http.get(runPath(run, 'evidence'));
  }

  /** The evidence, after running the level 1 and 2 gates again under `env`. */
  verify(run: string, env?: Record<string, string>): Promise<Evidence> {
    return this.http.post(runPath(run, 'verify'), { env });
  }

  /** By loop. `sinceMs` counts back from now. */
  stats(filter: { loop?: string; sinceMs?: number } = {}): Promise<LoopStats[]> {
    return this.http.get('/api/stats', filter);
  }

  agentStats(filter: { loop?: string; sinceMs?: number } = {}): Promise<AgentStats[]> {
    return this.http.get('/api/stats/agents', filter);
  }

  export(run: string, request: ExportRequest = {}): Promise<Bundle> {
    return this.http.post(runPath(run, 'export'), request);
  }

  risks(filter: { days?: number; minRuns?: number } = {}): Promise<RecurringRisk[]> {
    return this.http.get('/api/risks', filter);
  }

  approvals(): Promise<OpenApproval[]> {
    return this.http.get('/api/approvals');
  }

  /** Also those that are closed, oldest first. */
  approvalsOf(run: string): Promise<Approval[]> {
    return this.http.get(runPath(run, 'approvals'));
  }

  approve(run: string, answer: AnswerRequest = {}): Promise<Approval> {
    return this.http.post(runPath(run, 'approve'), answer);
  }

  reject(run: string, answer: AnswerRequest): Promise<Approval> {
    return this.http.post(runPath(run, 'reject'), answer);
  }

  /** `cwd` is for a fleet's run: a folder, on the service's machine, in the clone to merge into. */
  accept(run: string, cwd?: string, { conflicts }: { conflicts?: boolean } = {}): Promise<Accepted> {
    return this.http.post(runPath(run, 'accept'), { cwd, conflicts });
  }

  /** Empty outside a fleet. */
  workers(): Promise<FleetWorker[]> {
    return this.http.get('/api/workers');
  }

  /** Asks, and returns at once. */
  cancel(run: string, by?: string): Promise<Run> {
    return this.http.post(runPath(run, 'cancel'), { by });
  }

  /** Takes effect after the current step. */
  pause(run: string, by?: string): Promise<Run> {
    return this.http.post(runPath(run, 'pause'), { by });
  }

  /** Stops the current step now, and pauses. */
  interrupt(run: string, by?: string): Promise<Run> {
    return this.http.post(runPath(run, 'interrupt'), { by });
  }

  resume(run: string, by?: string): Promise<Run> {
    return this.http.post(runPath(run, 'resume'), { by });
  }

  steer(run: string, request: SteerRequest): Promise<Run> {
    return this.http.post(runPath(run, 'steer'), request);
  }

  /** Gives the new run. */
  rerun(run: string, request: RerunRequest = {}): Promise<Run> {
    return this.http.post(runPath(run, 'rerun'), request);
  }

  continue(run: string, request: ContinueRequest): Promise<Run> {
    return this.http.post(runPath(run, 'continue'), request);
  }

  /** The open ones, newest first. */
  pullRequests(): Promise<Followed[]> {
    return this.http.get('/api/pull-requests');
  }

  /** Follows the run's pull request again, or with a new environment. */
  follow(run: string, env?: Record<string, string>): Promise<Run> {
    return this.http.post(runPath(run, 'follow'), { env });
  }

  unfollow(run: string, by?: string): Promise<Run> {
    return this.http.post(runPath(run, 'unfollow'), { by });
  }

  orphans(): Promise<Orphans> {
    return this.http.get('/api/orphans');
  }

  gc(request: GcRequest = {}): Promise<Collected> {
    return this.http.post('/api/gc', request);
  }
}
