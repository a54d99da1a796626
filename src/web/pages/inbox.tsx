/** The first screen: what needs a person, the most urgent first. */
import { useRef, useState } from 'preact/hooks';
import { ENTRY_KINDS } from '../../protocol/entry-kinds.ts';
import type { Inbox as Found, InboxEntry } from '../../protocol/inbox.ts';
import { describeMore, describeNews, NOTHING_WAITS } from '../../view/inbox.ts';
import { useAccess } from '../access.ts';
import { linkTo } from '../address.ts';
import { useLoad, useNow, useTitle } from '../hooks.ts';
import { Entry } from '../parts/entry.tsx';
import { Empty, Pending, Stale } from '../parts/states.tsx';

/** To come back sooner, as from one of its runs, is still the same look. */
const AWAY_MS = 10 * 60_000;

let look: { news: Found['news']; seenAt: number } | undefined;

/** It is read on every page, for its count. Only where it `isShown` does that count as a look. */
export function useInbox(isShown: boolean) {
  const { client, control } = useAccess();
  const shown = useRef(isShown);
  shown.current = isShown;
  const load = async (): Promise<Found> => {
    if (!shown.current) return client.inbox.read({ since: look?.news.since });
    const { news } = look && Date.now() - look.seenAt < AWAY_MS ? look : {};
    const found = await (news || !control ? client.inbox.read({ since: news?.since }) : client.inbox.look());
    look = { news: news ?? found.news, seenAt: Date.now() };
    return { ...found, news: { ...found.news, firstLook: look.news.firstLook } };
  };
  return useLoad(load, 'inbox', 2000);
}

export function Inbox({ inbox }: { inbox: ReturnType<typeof useInbox> }) {
  const { data, error, reload } = inbox;
  // What was asked, or settled from here, keeps its place, so that no other slides under the pointer.
  const seen = useRef(new Map<string, InboxEntry>()).current;
  const kept = useRef(new Set<string>()).current;
  const [cleared, setCleared] = useState<string[]>([]);
  const open = new Set(data?.entries.map(({ id }) => id));
  for (const entry of data?.entries ?? []) seen.set(entry.id, entry);
  for (const { id, kind } of seen.values())
    if (!open.has(id) && (cleared.includes(id) || (kind !== 'question' && !kept.has(id)))) seen.delete(id);
  const entries = [...seen.values()].sort(
    (a, b) => ENTRY_KINDS.indexOf(a.kind) - ENTRY_KINDS.indexOf(b.kind),
  );
  useTitle('Inbox');
  return (
    <div class="page">
      <h1>Inbox</h1>
      {data ? <News news={data.news} /> : <Pending error={error} />}
      {data && <Stale error={error} />}
      {data && entries.length === 0 && (
        <div class="card">
          <Empty icon="inbox" title={NOTHING_WAITS}>
            <p>
              Questions, blocked runs, work to accept and pull requests appear here.{' '}
              <a href={linkTo(['runs'])}>See the runs</a>
            </p>
          </Empty>
        </div>
      )}
      {entries.map((entry) => (
        <Entry
          key={entry.id}
          entry={entry}
          isOpen={open.has(entry.id)}
          onAct={() => kept.add(entry.id)}
          onSettled={reload}
          onClear={() => setCleared([...cleared, entry.id])}
        />
      ))}
      {data && data.more > 0 && <p class="muted">{describeMore(data)}</p>}
    </div>
  );
}

function News({ news }: Pick<Found, 'news'>) {
  return <p class="news muted">{describeNews(news, useNow())}</p>;
}
