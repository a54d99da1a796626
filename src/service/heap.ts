/** Keeps the worker's memory near what it uses. V8 would let garbage, and the native memory that it holds, pile up for thousands of turns. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** After the worker's start and its first run's. A collection would slow them. */
const WARM_UP_MS = 3000;

export function keepHeapTight(): void {
  setTimeout(() => {
    setFlagsFromString('--heap-growing-percent=30');
    // The first limit is a fixed one, and far higher. Only a full collection puts one of that percentage in its place.
    setFlagsFromString('--expose-gc');
    runInNewContext('globalThis.gc?.()');
  }, WARM_UP_MS).unref();
}
