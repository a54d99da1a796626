/** Starts the page: signs the reader in, and gives the rest its client. */

import { render } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { PawlClient } from '../client/client.ts';
import type { Grant } from '../protocol/sign-in.ts';
import {
  AccessContext,
  endGrant,
  forgetGrant,
  onGrantChange,
  SERVICE_URL,
  signIn,
  storedGrant,
} from './access.ts';
import { setQuery, useAddress } from './address.ts';
import { useAction, useTitle } from './hooks.ts';
import { Prose } from './parts/pieces.tsx';
import { codeOf, Loading, Refusal } from './parts/states.tsx';
import { fetchInTime } from './pulse.ts';
import { Shell } from './shell.tsx';
import { applyTheme } from './storage.ts';

const STILL_GOOD =
  'This browser has forgotten its token, but the service could not be told. `pawl tokens replace` ends it.';

function App() {
  const address = useAddress();
  const [grant, setGrant] = useState(storedGrant);
  const [notice, setNotice] = useState<string>();
  const ticket = address.query.get('ticket');

  const onGrant = (next: Grant | undefined) => {
    setGrant(next);
    setNotice(undefined);
  };

  useEffect(() => {
    if (!ticket) return;
    signIn(ticket)
      .then(onGrant, (error) =>
        setNotice(
          codeOf(error) === 'unauthorized'
            ? 'That link has been used already, or has expired.'
            : error.message,
        ),
      )
      .finally(() => setQuery({ ticket: undefined }));
  }, [ticket]);

  useEffect(() => onGrantChange(() => onGrant(storedGrant())), []);

  const access = useMemo(
    () =>
      grant && {
        client: new PawlClient({ url: SERVICE_URL, token: grant.token, fetch: fetchInTime }),
        control: grant.control,
        by: grant.by,
      },
    [grant],
  );
  const signOut = async (why?: string) => {
    forgetGrant();
    const problem =
      grant &&
      (await endGrant(grant).then(
        () => undefined,
        () => STILL_GOOD,
      ));
    setGrant(undefined);
    setNotice(why ?? problem);
  };

  if (ticket) return <Loading />;
  if (!access) return <SignIn notice={notice} onGrant={onGrant} />;
  return (
    <AccessContext.Provider value={access}>
      <Shell address={address} signOut={signOut}>
        {notice && (
          <p class="notice warn" role="alert">
            <span>
              <Prose text={notice} /> This browser is signed in as it was before,{' '}
              {access.control ? 'with the controls' : 'read only'}.
            </span>
            <button type="button" class="small" onClick={() => setNotice(undefined)}>
              Dismiss
            </button>
          </p>
        )}
      </Shell>
    </AccessContext.Provider>
  );
}

function SignIn({ notice, onGrant }: { notice?: string; onGrant(grant: Grant): void }) {
  const { busy, error, perform } = useAction();
  const token = useRef<HTMLInputElement>(null);
  useTitle('Sign in');
  const submit = (event: Event) => {
    event.preventDefault();
    perform(async () => onGrant(await signIn(token.current?.value.trim() ?? '')));
  };
  return (
    <main class="sign-in">
      <img src="web.svg" alt="" width="44" height="44" />
      <h1>Sign in to Pawl</h1>
      {notice && (
        <p class="callout warn" role="alert">
          <Prose text={notice} />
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

applyTheme();
render(<App />, document.body);
