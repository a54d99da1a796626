/** What a caller is told of an error that a route threw. */
import { isGrpcServiceError } from '@temporalio/client';
import type { EngineContext } from '../engine/context.ts';
import { fullDisk } from '../engine/disk.ts';
import { messageOf, PawlError, Unreachable } from '../protocol/errors.ts';
import { createMask } from '../protocol/secrets.ts';

/** gRPC's DEADLINE_EXCEEDED and UNAVAILABLE. */
const NO_ANSWER = [4, 14];

export function failureOf({ home, log, workerEnv }: EngineContext, error: unknown, path: string): PawlError {
  if (error instanceof PawlError) return error;
  const mask = createMask(workerEnv);
  if (error instanceof Unreachable) return new PawlError('unavailable', mask(error.message));
  const grpc = [error, error instanceof Error && error.cause].find(isGrpcServiceError);
  if (grpc && NO_ANSWER.includes(grpc.code))
    return new PawlError('unavailable', `Temporal does not answer (${mask(grpc.details)}). Try again.`);
  log.error({ err: error, path }, 'request failed');
  return fullDisk(home) ?? new PawlError('internal', `${mask(messageOf(error))} (more in ${home.logFile})`);
}
