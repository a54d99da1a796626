import { useRef } from 'preact/hooks';
import type { Grant } from '../../protocol/sign-in.ts';
import { signIn } from '../access.ts';
import { useAction, useTitle } from '../hooks.ts';
import { Refusal } from '../parts/states.tsx';

export function SignIn({ notice, onGrant }: { notice?: string; onGrant(grant: Grant): void }) {
  const { busy, error, perform } = useAction();
  const token = useRef<HTMLInputElement>(null);
  useTitle('Sign in');
  const submit = (event: Event) => {
    event.preventDefault();
    perform(async () => onGrant(await signIn(token.current?.value.trim() ?? '')));
  };
  return (
    <main class="sign-in">
      <img src="/web.svg" alt="" width="44" height="44" />
      <h1>Sign in to Pawl</h1>
      {notice && (
        <p class="callout warn" role="alert">
          {notice}
        </p>
      )}
      <p class="muted">Run this in a terminal. It opens this page, signed in.</p>
      <pre class="output">pawl open</pre>
      <form onSubmit={submit}>
        <label>
          <span>
            Or paste a token from <code>pawl up --json</code>
          </span>
          <input ref={token} type="password" autocomplete="off" required />
        </label>
        <Refusal error={error} />
        <button type="submit" class="solid live" aria-busy={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
