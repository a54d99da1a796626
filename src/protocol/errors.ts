export const ERROR_CODES = [
  'bad-request',
  'unauthorized',
  'forbidden',
  'not-found',
  'conflict',
  'unavailable',
  'internal',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error for a person: its message says what happened and what to do, and needs no stack trace. */
export class PawlError extends Error {
  override readonly name = 'PawlError';

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Undefined if `work` throws. For when the cause makes no difference. */
export function unlessThrown<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  return unlessThrown(() => JSON.parse(text));
}

/** By the words of Node, git and SQLite. */
export function isDiskFull(error: unknown): boolean {
  return /ENOSPC|EDQUOT|No space left|quota exceeded|out of disk ?space|disk is full/i.test(messageOf(error));
}

/** The database or a git remote does not answer. What needed it can be done again later. */
export class Unreachable extends Error {
  override readonly name = 'Unreachable';
}
