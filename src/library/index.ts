/** What `import … from 'pawl'` gives: the typed client, the spec compiler, and the types of events and replies. */
import type { PawlClient } from '../client/client.ts';
import { LocalService } from '../client/service.ts';
import { Home } from '../protocol/home.ts';

export { type ClientOptions, type Endpoint, PawlClient } from '../client/client.ts';
export type { StreamOptions } from '../client/transport.ts';
export type {
  Accepted,
  AnswerRequest,
  Approval,
  ContinueRequest,
  Diff,
  LogEntry,
  LogPage,
  OpenApproval,
  RerunRequest,
  Run,
  RunFilter,
  StartRequest,
  SteerRequest,
} from '../protocol/api.ts';
export type { Bundle, ExportRequest } from '../protocol/bundle.ts';
export { type ErrorCode, PawlError } from '../protocol/errors.ts';
export {
  type EventData,
  type EventType,
  eventSchema,
  type PawlEvent,
  type Receipt,
} from '../protocol/events.ts';
export type { Evidence } from '../protocol/evidence.ts';
export type { Inbox, InboxEntry } from '../protocol/inbox.ts';
export type { Applied, ApplyRequest, Loop } from '../protocol/loops.ts';
export type { Entry as MemoryEntry, MemoryTarget } from '../protocol/memory.ts';
export { EXIT_CODES, type FinalState, isFinal, type LiveState, type Usage } from '../protocol/outcomes.ts';
export type {
  ResumeCommand,
  ResumeRequest,
  Session,
  SessionEvidence,
  Snapshot,
} from '../protocol/sessions.ts';
export type { AgentStats, LoopStats } from '../protocol/stats.ts';
export { type Compiled, type CompileOptions, compileFile } from '../spec/compile.ts';
export { type Diagnostic, formatDiagnostic } from '../spec/diagnostics.ts';
export type { Plan } from '../spec/plan.ts';

/** A client of this machine's service, which is started if need be. `home` takes the place of PAWL_HOME. */
export function connect({ home = process.env.PAWL_HOME }: { home?: string } = {}): Promise<PawlClient> {
  return new LocalService(Home.from({ ...process.env, PAWL_HOME: home })).connect();
}
