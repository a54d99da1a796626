/** The list of runs. The service searches and filters, and the address holds all that the reader has chosen. */
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import { LIVE_STATES } from '../../protocol/outcomes.ts';
import { useAccess } from '../access.ts';
import { linkTo, setQuery } from '../address.ts';
import { useLoad, useTitle } from '../hooks.ts';
import { RunList } from '../parts/run-list.tsx';
import { Empty, Pending, Stale } from '../parts/states.tsx';

const PAGE = 100;
const TYPING_MS = 200;

const VIEWS: { name: string; label: string; states?: Run['state'][] }[] = [
  { name: '', label: 'All' },
  { name: 'live', label: 'Live', states: [...LIVE_STATES] },
  { name: 'success', label: 'Succeeded', states: ['success'] },
  { name: 'short', label: 'Fell short', states: ['failed', 'blocked', 'stalled', 'exhausted'] },
];

/** What a change of filter starts again. */
const FROM_THE_TOP = { shown: undefined, at: undefined };

export function Runs({ query }: { query: URLSearchParams }) {
  const { client } = useAccess();
  const view = query.get('state') ?? '';
  const loop = query.get('loop') ?? undefined;
  const search = query.get('search') ?? '';
  const limit = Math.max(PAGE, Number.parseInt(query.get('shown') ?? '', 10) || 0);
  const { states } = VIEWS.find(({ name }) => name === view) ?? {};
  const filter = JSON.stringify([view, loop, search]);
  const runs = useLoad(
    async () => ({ filter, limit, all: await client.list({ loop, states, search, limit: limit + 1 }) }),
    `${filter} ${limit}`,
    2000,
  );
  // Older runs are added below those that are there, and the reader's place stays.
  const last = useRef(runs.data);
  last.current = runs.data ?? (last.current?.filter === filter ? last.current : undefined);
  const shown = last.current?.all.slice(0, last.current.limit);
  const more = last.current !== undefined && last.current.all.length > last.current.limit;
  const { data: names = [] } = useLoad(() => client.loopNames(), 'loops', 10_000);
  useTitle('Runs');

  // The address follows once the typing stops, since browsers limit how often it may change.
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    if (typed === search) return setTyped(undefined);
    const here = location.hash;
    const follow = () => location.hash === here && setQuery({ search: typed, ...FROM_THE_TOP });
    const timer = setTimeout(follow, TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, filter]);

  const content = () => {
    if (!shown) return <Pending {...runs} />;
    const onOpen = (at: string) => setQuery({ search: typed ?? search, at });
    if (shown.length > 0) return <RunList runs={shown} left={query.get('at')} onOpen={onOpen} />;
    if (view || loop || search)
      return (
        <Empty icon="search" title="No run fits">
          <a href={linkTo(['runs'])}>Clear the filters</a>
        </Empty>
      );
    return (
      <Empty icon="play" title="No runs yet">
        <p>
          Start one with <code>pawl run FILE</code>, and it appears here. <code>pawl demo</code> needs no
          model.
        </p>
      </Empty>
    );
  };
  return (
    <div class="page">
      <h1>Runs</h1>
      {shown && <Stale error={runs.error} />}
      <div class="filters">
        <nav class="segments" aria-label="States">
          {VIEWS.map(({ name, label }) => (
            <a key={name} href={linkTo(['runs'], { state: name, loop, search })} aria-current={name === view}>
              {label}
            </a>
          ))}
        </nav>
        <select
          aria-label="Loop"
          value={loop ?? ''}
          onChange={(event) => setQuery({ loop: event.currentTarget.value, ...FROM_THE_TOP })}
        >
          <option value="">All loops</option>
          {[...new Set([...names, ...(loop ? [loop] : [])])].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          maxLength={500}
          value={typed ?? search}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </div>
      <div class="card flush">
        {content()}
        {more && (
          <button type="button" class="more" onClick={() => setQuery({ shown: limit + PAGE })}>
            Show older runs
          </button>
        )}
      </div>
    </div>
  );
}
