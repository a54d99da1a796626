/** Reading from the service and acting on it, as state. */
import { useEffect, useRef, useState } from 'preact/hooks';
import { PawlError } from '../protocol/errors.ts';

/** How long the service may take before the page says that what it shows is old. */
export const PATIENCE_MS = 4000;
const LATE = new PawlError('unavailable', 'The service is slow to renew it.');

export interface Loaded<T> {
  /** The last answer. It stays while a later request fails. */
  data?: T;
  error?: unknown;
}

/** Loads anew whenever `key` changes, and again every `everyMs` while the page is in view. It outwaits a service that is away. */
export function useLoad<T>(
  load: () => Promise<T>,
  key: string,
  everyMs?: number,
): Loaded<T> & { reload(): void } {
  const [state, setState] = useState<Loaded<T> & { key: string }>({ key });
  const [round, setRound] = useState(0);
  useEffect(() => {
    const left = new AbortController();
    (async () => {
      while (!left.signal.aborted) {
        const late = setTimeout(() => {
          if (!left.signal.aborted)
            setState((old) => (old.key === key && old.data ? { error: LATE, ...old } : old));
        }, PATIENCE_MS);
        const result: Loaded<T> = await load().then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
        clearTimeout(late);
        if (left.signal.aborted) return;
        setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...result }));
        const isAway = result.error instanceof PawlError && result.error.code === 'unavailable';
        if (everyMs === undefined && !isAway) return;
        await rest(everyMs ?? 1000, left.signal);
      }
    })();
    return () => left.abort();
  }, [key, round, everyMs]);
  return { ...(state.key === key && state), reload: () => setRound((last) => last + 1) };
}

/** Waits `ms`, and then for the page to be in view: a browser gives all its tabs six connections to share. */
export async function rest(ms: number, signal: AbortSignal): Promise<void> {
  await new Promise((done) => setTimeout(done, ms));
  while (document.hidden && !signal.aborted)
    await new Promise((done) => document.addEventListener('visibilitychange', done, { once: true }));
}

/** One action at a time. `perform` tells whether it went through. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  const underWay = useRef(false);
  const perform = async (action: () => Promise<unknown>): Promise<boolean> => {
    if (underWay.current) return false;
    underWay.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
      return true;
    } catch (error) {
      setState({ busy: false, error });
      return false;
    } finally {
      underWay.current = false;
    }
  };
  return { ...state, perform };
}

/** The time, renewed each second while `ticking`. */
export function useNow(ticking = true): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setTick(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Pawl`;
  }, [title]);
}
