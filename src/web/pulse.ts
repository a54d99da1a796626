/** Whether the service answers. One that hangs gives no error, so the page has to ask by the clock. */
import { useEffect, useState } from 'preact/hooks';
import type { Fetch } from '../client/transport.ts';
import { useAccess } from './access.ts';
import { PATIENCE_MS, rest } from './hooks.ts';
import { codeOf } from './parts/states.tsx';

const EVERY_MS = 2000;
/** Longer than any long poll of the page's. A slow reply has begun by then. */
const GIVE_UP_MS = 30_000;

export type Trouble = { kind: 'refused' } | { kind: 'down' | 'hung'; since: number };

export function usePulse(): Trouble | undefined {
  const { client } = useAccess();
  const [trouble, setTrouble] = useState<Trouble>();
  useEffect(() => {
    const left = new AbortController();
    (async () => {
      for (let since = Date.now(); !left.signal.aborted; await rest(EVERY_MS, left.signal)) {
        const patience = AbortSignal.timeout(PATIENCE_MS);
        const code = await client.health(patience).then(() => undefined, codeOf);
        if (left.signal.aborted) return;
        if (code === 'unauthorized') setTrouble({ kind: 'refused' });
        else if (code === 'unavailable') setTrouble({ kind: patience.aborted ? 'hung' : 'down', since });
        else {
          since = Date.now();
          setTrouble(undefined);
        }
      }
    })();
    return () => left.abort();
  }, [client]);
  return trouble;
}

/** A read on a connection that died unnoticed, as in a laptop's sleep, would otherwise never be made again. */
export const fetchInTime: Fetch = (url, init) => {
  if (init.method === 'POST') return fetch(url, init);
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), GIVE_UP_MS);
  const signal = AbortSignal.any([late.signal, ...(init.signal ? [init.signal] : [])]);
  return fetch(url, { ...init, signal }).finally(() => clearTimeout(timer));
};
