/** A form that is put to the reader before an action. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { PawlError } from '../../protocol/errors.ts';
import { useAction } from '../hooks.ts';
import { noteAction } from './action.tsx';
import { Refusal } from './states.tsx';

/** What a field holds, by its name. Undefined if it is blank. */
export type Fields = (name: string) => string | undefined;

interface DialogProps<T> {
  title: string;
  confirm: string;
  danger?: boolean;
  /** If it throws, the dialog stays open with the reason and with all that was typed. */
  onSubmit(field: Fields): Promise<T>;
  /** Left out if the reader has closed the dialog or left the page meanwhile, so it may lead elsewhere. */
  onDone?(result: T): void;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog<T>({ title, confirm, danger, onSubmit, onDone, onClose, children }: DialogProps<T>) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, perform } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    perform(async () => {
      const result = await onSubmit(fieldsOf(event.target as HTMLFormElement));
      noteAction();
      if (!dialog.current?.open) return;
      dialog.current.close();
      onDone?.(result);
    });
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

/** A browser lets white space pass for a required field. */
function fieldsOf(form: HTMLFormElement): Fields {
  const blank = [...form.querySelectorAll<HTMLInputElement>('[required]')].find(({ value }) => !value.trim());
  if (blank) {
    blank.focus();
    const label = blank.labels?.[0]?.firstChild?.textContent;
    throw new PawlError('bad-request', `Write something under “${label}”.`);
  }
  const data = new FormData(form);
  return (name) => data.get(name)?.toString().trim() || undefined;
}
