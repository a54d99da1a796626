/** The log as a conversation. It follows the end, and holds the reader's place while its window moves. */

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { OutlineStep } from '../../protocol/outline.ts';
import { figure } from '../../view/words.ts';
import { useAction } from '../hooks.ts';
import { Icon } from '../parts/icon.tsx';
import { Refusal } from '../parts/states.tsx';
import { type Open, type Row, RowView, rowsOf } from './rows.tsx';
import { CAPACITY, type LogWindow } from './window.ts';

/** How near an edge, in pixels, the next page is asked for. */
const LOOK_AHEAD = 1500;
const AT_BOTTOM = 24;

interface Props {
  log: LogWindow;
  /** The step that is at work, or waits. */
  step?: OutlineStep;
  /** The event to show. Without one, the end. */
  target?: number;
  ended: boolean;
  outputRemoved: boolean;
}

/** An event, and how far below the top of the view it is. */
type Bookmark = { id: number; offset: number };

export function Conversation({ log, step, ended, target, outputRemoved }: Props) {
  const view = useRef<HTMLDivElement>(null);
  const bookmark = useRef<Bookmark | undefined>(undefined);
  const lastTop = useRef(0);
  const paging = useAction();
  const [jumpError, setJumpError] = useState<unknown>();
  const rows = useMemo(() => rowsOf(log.entries), [log.entries]);
  const openOf = (row: Row): Open => {
    if (row.kind === 'child') return ended ? 'unfinished' : 'running';
    if (!step || row.ts < step.startedAt) return 'unfinished';
    return step.status === 'waiting' ? 'waiting' : 'running';
  };

  const restoreScroll = () => {
    const element = view.current;
    if (!element) return;
    const anchor =
      bookmark.current && anchorsOf(element).find((each) => idOf(each) >= (bookmark.current?.id ?? 0));
    if (log.following) element.scrollTop = element.scrollHeight;
    else if (anchor) element.scrollTop += offsetOf(anchor, element) - (bookmark.current?.offset ?? 0);
    lastTop.current = element.scrollTop;
  };
  const onScroll = () => {
    const element = view.current;
    if (!element || element.scrollTop === lastTop.current) return;
    const { scrollTop, scrollHeight, clientHeight } = element;
    const up = scrollTop < lastTop.current;
    const below = scrollHeight - scrollTop - clientHeight;
    lastTop.current = scrollTop;
    bookmark.current = bookmarkOf(element);
    log.follow(log.atEnd && below < AT_BOTTOM);
    if (up && scrollTop < LOOK_AHEAD && log.after > 0) paging.perform(() => log.earlier());
    if (!up && below < LOOK_AHEAD && !log.atEnd) paging.perform(() => log.later());
  };
  const show = (id: number | undefined) => {
    (id === undefined ? log.toEnd() : log.jumpTo(id)).then(() => setJumpError(undefined), setJumpError);
  };

  useLayoutEffect(() => {
    bookmark.current = log.landing && { id: log.landing.id, offset: 0 };
  }, [log.landing]);
  useLayoutEffect(restoreScroll, [log.entries, log.following]);
  useEffect(() => show(target), [target]);
  useEffect(() => {
    const resizes = new ResizeObserver(restoreScroll);
    if (view.current) resizes.observe(view.current);
    return () => resizes.disconnect();
  }, [log]);

  return (
    <div class="conversation">
      <div
        class="log"
        ref={view}
        onScroll={onScroll}
        role="log"
        aria-label="Conversation"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        tabIndex={0}
      >
        {outputRemoved && (
          <p class="callout quiet">The agent's part of this log was old, and has been removed.</p>
        )}
        {log.after > 0 && (
          <button type="button" class="more" onClick={() => paging.perform(() => log.earlier())}>
            Show earlier events
          </button>
        )}
        {rows.map((row) => (
          <RowView key={row.key} row={row} open={openOf(row)} />
        ))}
        {!log.atEnd && !log.following && (
          <button type="button" class="more" onClick={() => paging.perform(() => log.later())}>
            Show later events
          </button>
        )}
      </div>
      <Refusal error={paging.error ?? jumpError} />
      <footer>
        <span class="muted figure">{figure(log.head)} events</span>
        {log.head > CAPACITY && (
          <Seek log={log} at={log.following ? log.head : (bookmark.current?.id ?? 1)} show={show} />
        )}
        {!(log.following && log.atEnd) && (
          <button type="button" class="small" onClick={() => show(undefined)}>
            <Icon name="down" /> Latest
          </button>
        )}
      </footer>
    </div>
  );
}

function Seek({ log, at, show }: { log: LogWindow; at: number; show(id: number | undefined): void }) {
  const slider = useRef<HTMLInputElement>(null);
  const share = Math.round((at / log.head) * 1000);
  // Were the value a property, each new event would pull the slider from the reader's hand.
  useLayoutEffect(() => {
    if (slider.current && !slider.current.matches(':active, :focus-visible'))
      slider.current.valueAsNumber = share;
  }, [share]);
  const seek = () => {
    const chosen = (slider.current?.valueAsNumber ?? 0) / 1000;
    show(chosen === 1 ? undefined : Math.max(1, Math.round(chosen * log.head)));
  };
  return <input ref={slider} type="range" min={0} max={1000} aria-label="Place in the log" onChange={seek} />;
}

function anchorsOf(view: HTMLElement): HTMLElement[] {
  return [...view.querySelectorAll<HTMLElement>('[data-at]')];
}

function idOf(anchor: HTMLElement): number {
  return Number(anchor.dataset.at);
}

function offsetOf(anchor: HTMLElement, view: HTMLElement): number {
  return anchor.getBoundingClientRect().top - view.getBoundingClientRect().top;
}

/** The first anchor in view, by bisection. */
function bookmarkOf(view: HTMLElement): Bookmark | undefined {
  const anchors = anchorsOf(view);
  let [low, high] = [0, anchors.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (offsetOf(anchors[middle] as HTMLElement, view) < 0) low = middle + 1;
    else high = middle;
  }
  const anchor = anchors[low];
  return anchor && { id: idOf(anchor), offset: offsetOf(anchor, view) };
}
