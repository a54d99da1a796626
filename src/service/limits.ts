import { PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';

export function maxAgentsOf(env: Environment): number {
  const text = env.PAWL_MAX_AGENTS || '4';
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new PawlError('bad-request', `PAWL_MAX_AGENTS is "${text}". Write a whole number from 1 to 9999.`);
}
