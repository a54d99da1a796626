/**
 * The processes that a service stays up for, as empty files named by their ids. A service that is
 * meant to last holds itself. One that `--no-service` started stops once all its holders are gone.
 */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessThrown } from './errors.ts';
import type { Home } from './home.ts';

export function hold({ holdersDir }: Home, pid: number): void {
  mkdirSync(holdersDir, { recursive: true, mode: 0o700 });
  writeFileSync(join(holdersDir, `${pid}`), '');
}

export function letGo({ holdersDir }: Home, pid: number): void {
  rmSync(join(holdersDir, `${pid}`), { force: true });
}

export function holds({ holdersDir }: Home, pid: number): boolean {
  return existsSync(join(holdersDir, `${pid}`));
}

export function isHeld({ holdersDir }: Home): boolean {
  return existsSync(holdersDir) && readdirSync(holdersDir).map(Number).some(isAlive);
}

export function isAlive(pid: number): boolean {
  return unlessThrown(() => process.kill(pid, 0)) ?? false;
}
