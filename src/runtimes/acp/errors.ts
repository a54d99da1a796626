/** Classifies an ACP agent's failures. The protocol has a code for a missing login, and only a message for the rest. */
import type { Failure } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfModelError, rejectionIn, resetOfModelError } from '../failures.ts';

export const TITLE = 'The ACP agent';

export const failure = failuresOf(TITLE, {
  auth: "Log in with the agent's own program, or set a valid key in its provider's variable.",
  billing: "Add credit in your provider's billing settings.",
  broken: "Check agent.run, and the agent's own settings.",
});

const AUTH_REQUIRED = -32000;
const BAD_REQUEST = [-32600, -32601, -32602];

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

/** `resuming` says that the request was to open a conversation that should exist. */
export function failureOfRpc(
  { code, message, data }: RpcError,
  resuming: boolean,
  localZone?: string,
): Failure {
  const report = data === undefined ? message : `${message} ${JSON.stringify(data)}`;
  if (code === AUTH_REQUIRED) return failure('auth', report);
  if (resuming) return failure('resume', report);
  if (BAD_REQUEST.includes(code)) return failure('broken', report);
  const kind = kindOfModelError(report, rejectionIn(report));
  return failure(kind, report, resetOfModelError(report, undefined, localZone));
}
