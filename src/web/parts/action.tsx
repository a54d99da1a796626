/**
 * A button that acts at once. An action changes what is under the pointer: Pause becomes Resume, or
 * the next question moves up. So a press counts only if the button has meant the same for a moment.
 */
import { useEffect, useRef, useState } from 'preact/hooks';
import { Icon, type IconName } from './icon.tsx';

/** Longer than a double click. */
const STILL_MS = 700;

let actedAt = Number.NEGATIVE_INFINITY;
const buttons = new Set<() => void>();

/** Says that an action has gone through, after which every such button keeps still. */
export function noteAction(): void {
  actedAt = performance.now();
  for (const redraw of buttons) redraw();
}

interface ActionProps {
  label: string;
  icon?: IconName;
  class?: string;
  busy: boolean;
  /** Tells whether it went through, as `useAction`'s `perform` does. */
  onPress(): Promise<boolean>;
}

export function Action({ label, icon, class: look, busy, onPress }: ActionProps) {
  const [, setVersion] = useState(0);
  const redraw = () => setVersion((last) => last + 1);
  const meaning = useRef({ label, since: Number.NEGATIVE_INFINITY });
  if (meaning.current.label !== label) meaning.current = { label, since: performance.now() };
  const stillFor = () => Math.max(actedAt, meaning.current.since) + STILL_MS - performance.now();
  const still = stillFor() > 0;

  useEffect(() => {
    buttons.add(redraw);
    return () => buttons.delete(redraw);
  }, []);
  useEffect(() => {
    const timer = still ? setTimeout(redraw, stillFor()) : undefined;
    return () => clearTimeout(timer);
  });

  return (
    // Not `disabled`, which would take the keyboard's focus away.
    <button
      type="button"
      class={look}
      aria-busy={busy}
      aria-disabled={busy || still}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      onClick={async () => stillFor() <= 0 && (await onPress()) && noteAction()}
    >
      {icon && <Icon name={icon} />} {label}
    </button>
  );
}
