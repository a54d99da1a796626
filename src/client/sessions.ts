/** The client's methods for sessions. Where one takes `id`, a run's id names the run's own session. */
import type { RerunRequest, Run } from '../protocol/api.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type {
  ResumeCommand,
  ResumeRequest,
  Session,
  SessionEvidence,
  Snapshot,
} from '../protocol/sessions.ts';
import { followStream, runPath, type StreamOptions, segment, type Transport } from './transport.ts';

const ADVICE = "Name a session by its id, or by its run's.";

export class SessionsClient {
  constructor(private readonly http: Transport) {}

  /** The run's own session, and then its conversations, oldest first. */
  list(run: string): Promise<Session[]> {
    return this.http.get(runPath(run, 'sessions'));
  }

  get(id: string): Promise<Session> {
    return this.http.get(pathOf(id));
  }

  /** One page: 100 events by default, and 500 at most. */
  events(id: string, page: { afterId?: number; limit?: number } = {}): Promise<PawlEvent[]> {
    return this.http.get(pathOf(id, 'events'), page);
  }

  /** Each event once and in order of `seq`, also across a lost connection, until the run has ended. */
  async *stream(id: string, options: StreamOptions = {}): AsyncGenerator<PawlEvent> {
    yield* followStream(this.http, pathOf((await this.get(id)).sessionId, 'stream'), 'seq', options);
  }

  evidence(id: string): Promise<SessionEvidence> {
    return this.http.get(pathOf(id, 'evidence'));
  }

  resumeCommand(id: string): Promise<ResumeCommand> {
    return this.http.get(pathOf(id, 'resume-command'));
  }

  snapshot(id: string): Promise<Snapshot> {
    return this.http.get(`/api/mobile/sessions/${segment(id, ADVICE)}/snapshot`);
  }

  interrupt(id: string, by?: string): Promise<Run> {
    return this.http.post(pathOf(id, 'interrupt'), { by });
  }

  resume(id: string, request: ResumeRequest = {}): Promise<Run> {
    return this.http.post(pathOf(id, 'resume'), request);
  }

  /** Gives the new run. */
  fork(id: string, request: RerunRequest = {}): Promise<Run> {
    return this.http.post(pathOf(id, 'fork'), request);
  }
}

function pathOf(id: string, ...rest: string[]): string {
  return ['/api/sessions', segment(id, ADVICE), ...rest].join('/');
}
