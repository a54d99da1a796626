/** What stands in for content that is on its way, absent or out of reach. */
import type { ComponentChildren } from 'preact';
import { type ErrorCode, messageOf, PawlError } from '../../protocol/errors.ts';
import { Icon, type IconName } from './icon.tsx';
import { Prose } from './pieces.tsx';

export function codeOf(error: unknown): ErrorCode | undefined {
  return error instanceof PawlError ? error.code : undefined;
}

export function Loading() {
  return (
    <p class="loading" role="status">
      <Icon name="spinner" /> Loading
    </p>
  );
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?(): void }) {
  const down = codeOf(error) === 'unavailable';
  return (
    <Empty icon="alert" title={down ? 'The service does not answer' : 'This cannot be shown'}>
      <p>
        <Prose text={down ? 'Start it with `pawl up`. Live runs then carry on.' : messageOf(error)} />
      </p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Empty>
  );
}

/** Before the first answer. */
export function Pending({ error, reload }: { error?: unknown; reload?(): void }) {
  return error ? <Failure error={error} retry={reload} /> : <Loading />;
}

/** Above the last answer, while it cannot be renewed. */
export function Stale({ error }: { error?: unknown }) {
  return error ? (
    <p class="callout warn stale" role="alert">
      This may be out of date. <Prose text={messageOf(error)} />
    </p>
  ) : null;
}

/** Why an action did not go through. */
export function Refusal({ error }: { error: unknown }) {
  return error ? (
    <p class="callout bad" role="alert">
      <Prose text={messageOf(error)} />
    </p>
  ) : null;
}
