/** Signing in, and the client that the whole page then shares. */
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { PawlClient } from '../client/client.ts';
import { Transport } from '../client/transport.ts';
import { unlessThrown } from '../protocol/errors.ts';
import { type Grant, SIGN_IN_PATH, SIGN_OUT_PATH } from '../protocol/sign-in.ts';
import { recall, remember } from './storage.ts';

const KEY = 'pawl.grant';

/** A proxy may serve it under a path. */
export const SERVICE_URL = new URL('.', location.href).href.slice(0, -1);

export interface Access extends Omit<Grant, 'token'> {
  client: PawlClient;
}

export const AccessContext = createContext<Access | undefined>(undefined);

export function useAccess(): Access {
  const access = useContext(AccessContext);
  if (!access) throw new Error('Nobody is signed in.');
  return access;
}

export async function signIn(secret: string): Promise<Grant> {
  const grant = await new Transport({ url: SERVICE_URL, token: '' }).post<Grant>(SIGN_IN_PATH, {
    secret,
  });
  // Or its token would stay good, with no page left to sign it out.
  const earlier = storedGrant();
  if (earlier) await endGrant(earlier);
  remember(KEY, JSON.stringify(grant));
  return grant;
}

/** Has the service refuse its token from now on. */
export function endGrant({ token }: Grant): Promise<unknown> {
  return new Transport({ url: SERVICE_URL, token }).post(SIGN_OUT_PATH, {});
}

export function forgetGrant(): void {
  remember(KEY, null);
}

/** Calls `listener` when another tab signs in or out. Gives the way to stop. */
export function onGrantChange(listener: () => void): () => void {
  const hear = ({ key }: StorageEvent) => {
    if (key === KEY || key === null) listener();
  };
  addEventListener('storage', hear);
  return () => removeEventListener('storage', hear);
}

export function storedGrant(): Grant | undefined {
  return unlessThrown(() => JSON.parse(recall(KEY) ?? '') as Grant);
}
