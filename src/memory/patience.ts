import { PawlError } from '../protocol/errors.ts';
import { formatDuration } from '../spec/duration.ts';

export class NoAnswer extends PawlError {}

/** Gives up on `work` after `ms`, or when `outer` aborts, whether or not it heeds its signal. */
export async function within<T>(
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const late = () => new NoAnswer('unavailable', `The backend gave no answer in ${formatDuration(ms)}.`);
  const timer = setTimeout(() => controller.abort(late()), ms);
  const stop = () => controller.abort(outer?.reason);
  outer?.addEventListener('abort', stop);
  try {
    const stopped = new Promise<never>((_, reject) =>
      signal.addEventListener('abort', () => reject(signal.reason)),
    );
    return await Promise.race([stopped, work(signal)]);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener('abort', stop);
  }
}
