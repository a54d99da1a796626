/** Signs the reader in, and gives the page its client. */
import { useEffect, useMemo, useState } from 'preact/hooks';
import { PawlClient } from '../client/client.ts';
import { AccessContext, forgetGrant, onGrantChange, signIn, storedGrant } from './access.ts';
import { setQuery, useAddress } from './address.ts';
import { SignIn } from './pages/sign-in.tsx';
import { codeOf, Loading } from './parts/states.tsx';
import { Shell } from './shell.tsx';

export function App() {
  const address = useAddress();
  const [grant, setGrant] = useState(storedGrant);
  const [notice, setNotice] = useState<string>();
  const ticket = address.query.get('ticket');

  useEffect(() => {
    if (!ticket) return;
    signIn(ticket)
      .then(setGrant, (error) =>
        setNotice(
          codeOf(error) === 'unauthorized'
            ? 'That link has been used already, or has expired.'
            : error.message,
        ),
      )
      .finally(() => setQuery({ ticket: undefined }));
  }, [ticket]);

  useEffect(() => onGrantChange(() => setGrant(storedGrant())), []);

  const access = useMemo(
    () =>
      grant && {
        client: new PawlClient({ url: location.origin, token: grant.token }),
        control: grant.control,
        by: grant.by,
      },
    [grant],
  );
  const signOut = (why?: string) => {
    forgetGrant();
    setGrant(undefined);
    setNotice(why);
  };

  if (ticket) return <Loading />;
  if (!access) return <SignIn notice={notice} onGrant={setGrant} />;
  return (
    <AccessContext.Provider value={access}>
      <Shell address={address} signOut={signOut} />
    </AccessContext.Provider>
  );
}
