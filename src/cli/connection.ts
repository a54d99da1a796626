import { userInfo } from 'node:os';
import type { PawlClient } from '../client/client.ts';
import { LocalService } from '../client/service.ts';
import { unlessThrown } from '../protocol/errors.ts';
import { Home } from '../protocol/home.ts';
import { err } from './terminal.ts';

export function localService(): LocalService {
  return new LocalService(Home.from(process.env), (message) => err.line(message, 'quiet'));
}

export function connect(): Promise<PawlClient> {
  return localService().connect();
}

/** Who is acting, for the run's record. */
export function actor(): string {
  return unlessThrown(() => userInfo().username) ?? `uid ${process.getuid?.()}`;
}
