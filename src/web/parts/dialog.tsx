import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../hooks.ts';
import { Refusal } from './states.tsx';

interface Props {
  title: string;
  confirm: string;
  danger?: boolean;
  /** If it throws, the dialog stays open with the reason and with all that was typed. */
  onSubmit(field: (name: string) => string | undefined): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, confirm, danger, onSubmit, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, perform } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = async (event: Event) => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const field = (name: string) => form.get(name)?.toString().trim() || undefined;
    if (await perform(() => onSubmit(field))) dialog.current?.close();
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Refusal error={error} />
        <footer class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Back
          </button>
          <button type="submit" class={danger ? 'solid bad' : 'solid live'} aria-busy={busy}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
