import { useRef, useState } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import { LIVE_STATES } from '../../protocol/outcomes.ts';
import { useAccess } from '../access.ts';
import { linkTo, setQuery } from '../address.ts';
import { useLoad, useTitle } from '../hooks.ts';
import { RunList } from '../parts/run-list.tsx';
import { Empty, Pending, Stale } from '../parts/states.tsx';

const PAGE = 100;

const VIEWS: { name: string; label: string; states?: Run['state'][] }[] = [
  { name: '', label: 'All' },
  { name: 'live', label: 'Live', states: [...LIVE_STATES] },
  { name: 'success', label: 'Succeeded', states: ['success'] },
  { name: 'short', label: 'Fell short', states: ['failed', 'blocked', 'stalled', 'exhausted'] },
];

export function Runs({ query }: { query: URLSearchParams }) {
  const { client } = useAccess();
  const view = query.get('state') ?? '';
  const loop = query.get('loop') ?? undefined;
  const [search, setSearch] = useState('');
  const limit = useRef(PAGE);
  const { states } = VIEWS.find(({ name }) => name === view) ?? {};
  const runs = useLoad(
    () => client.list({ loop, states, limit: limit.current + 1 }),
    `${view} ${loop}`,
    2000,
  );
  const loops = useRef(new Set<string>()).current;
  for (const run of runs.data ?? []) loops.add(run.loop);
  if (loop) loops.add(loop);
  useTitle('Runs');

  const words = search.toLowerCase().split(/\s+/);
  const fits = (run: Run) => {
    const text = [run.id, run.loop, run.state, run.reason, run.repo, run.trigger.key].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const shown = runs.data?.slice(0, limit.current).filter(fits);
  const more = (runs.data?.length ?? 0) > limit.current;
  const showOlder = () => {
    limit.current += PAGE;
    runs.reload();
  };

  const content = () => {
    if (!shown) return <Pending {...runs} />;
    if (shown.length > 0) return <RunList runs={shown} />;
    if (view || loop || search)
      return (
        <Empty icon="search" title={more ? `None of the latest ${limit.current} runs fits` : 'No run fits'}>
          <a href={linkTo(['runs'])} onClick={() => setSearch('')}>
            Clear the filters
          </a>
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
      {runs.data && <Stale error={runs.error} />}
      <div class="filters">
        <nav class="segments" aria-label="States">
          {VIEWS.map(({ name, label }) => (
            <a key={name} href={linkTo(['runs'], { state: name, loop })} aria-current={name === view}>
              {label}
            </a>
          ))}
        </nav>
        <select
          aria-label="Loop"
          value={loop ?? ''}
          onChange={(event) => setQuery({ loop: event.currentTarget.value })}
        >
          <option value="">All loops</option>
          {[...loops].sort().map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      <div class="card flush">
        {content()}
        {more && (
          <button type="button" class="more" onClick={showOlder}>
            Show older runs
          </button>
        )}
      </div>
    </div>
  );
}
