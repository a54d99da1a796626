/** What is around every page: the navigation, and whether the service answers. */
import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { useAccess } from './access.ts';
import { type Address, linkTo } from './address.ts';
import { Inbox, useInbox } from './pages/inbox.tsx';
import { Loops } from './pages/loops.tsx';
import { Runs } from './pages/runs.tsx';
import { Icon } from './parts/icon.tsx';
import { Prose } from './parts/pieces.tsx';
import { Empty, Failure } from './parts/states.tsx';
import { usePulse } from './pulse.ts';
import { RunPage } from './run/page.tsx';
import { switchTheme } from './storage.ts';

const SECTIONS = { inbox: 'Inbox', runs: 'Runs', loops: 'Loops' };

interface ShellProps {
  address: Address;
  signOut(why?: string): void;
  /** Stand above the page. */
  children: ComponentChildren;
}

export function Shell({ address, signOut, children }: ShellProps) {
  const { control } = useAccess();
  const trouble = usePulse();
  const main = useRef<HTMLElement>(null);
  const { path, query } = address;
  const [section = 'inbox', id] = path;
  const inbox = useInbox(section === 'inbox');
  const route = path.join('/');

  useEffect(() => {
    if (trouble?.kind === 'refused') signOut('The service does not accept the token that this browser had.');
  }, [trouble?.kind]);
  useEffect(() => {
    addEventListener('keydown', onShortcut);
    return () => removeEventListener('keydown', onShortcut);
  }, []);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [route]);

  const page = () => {
    if (section === 'runs') return id ? <RunPage id={id} query={query} /> : <Runs query={query} />;
    if (section === 'loops') return <Loops />;
    if (section === 'inbox') return <Inbox inbox={inbox} />;
    return (
      <Empty icon="search" title="There is no such page">
        <a href={linkTo(['runs'])}>See the runs</a>
      </Empty>
    );
  };
  const waiting = inbox.data ? inbox.data.entries.length + inbox.data.more : 0;
  return (
    <>
      <header class="top">
        <a class="brand" href={linkTo(['inbox'])} aria-label="Pawl">
          <img src="web.svg" alt="" width="24" height="24" />
          <span>Pawl</span>
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([name, label]) => (
            <a key={name} href={linkTo([name])} aria-current={name === section ? 'page' : undefined}>
              {label}
              {name === 'inbox' && waiting > 0 && <span class="count warn">{waiting}</span>}
            </a>
          ))}
        </nav>
        {!control && <span class="tag">Read only</span>}
        <button
          type="button"
          class="bare"
          onClick={switchTheme}
          title="Switch theme"
          aria-label="Switch theme"
        >
          <Icon name="theme" />
        </button>
        <button type="button" class="bare" onClick={() => signOut()} title="Sign out" aria-label="Sign out">
          <Icon name="leave" />
        </button>
      </header>
      {children}
      {trouble && trouble.kind !== 'refused' && <Silence {...trouble} />}
      <main ref={main} tabIndex={-1}>
        <Guard key={route}>{page()}</Guard>
      </main>
    </>
  );
}

const REMEDIES = {
  down: '`pawl up` starts it, and the page then reconnects.',
  hung: 'If that lasts, `pawl down` and `pawl up` restart it.',
};

function Silence({ kind, since }: { kind: keyof typeof REMEDIES; since: number }) {
  return (
    <p class="offline warn" role="alert">
      The service does not answer, so this page is as it was at {new Date(since).toLocaleString()}.{' '}
      <Prose text={REMEDIES[kind]} />
    </p>
  );
}

function Guard({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary(reportError);
  return error ? <Failure error={error} /> : children;
}

/** `/` goes to the search field, and `j` and `k` move among rows. */
function onShortcut(event: KeyboardEvent): void {
  const busy = (event.target as Element).closest('input, textarea, select, dialog');
  if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = targetOf(event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
}

function targetOf(key: string): HTMLElement | null | undefined {
  if (key === '/') return document.querySelector<HTMLElement>('input[type=search]');
  if (key !== 'j' && key !== 'k') return undefined;
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
  const at = rows.indexOf(document.activeElement as HTMLElement);
  return rows[Math.max(0, at + (key === 'j' ? 1 : -1))];
}
