import { setImmediate as nextTurn } from 'node:timers/promises';

/** Lets its callers go on in order, one in each turn of the event loop. So a crowd of them holds up nothing else. */
export function oneATurn(): () => Promise<void> {
  let last = Promise.resolve();
  return () => {
    last = last.then(() => nextTurn());
    return last;
  };
}
