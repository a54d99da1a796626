/**
 * A browser gets a token of its own, so that signing out can end it. It is stored as a digest
 * together with the service's token that it stands for, so replacing that one ends it too.
 */

import type { EngineContext } from '../engine/context.ts';
import { digestOf } from '../protocol/digest.ts';
import type { Tokens } from '../protocol/home.ts';
import { newToken } from '../protocol/tickets.ts';

type Store = EngineContext['store'];
export type Level = 'read' | 'control';

const LIFE_MS = 30 * 86_400_000;
const LEVELS = ['control', 'read'] as const;

function idOf(token: string, level: Level, tokens: Tokens): string {
  return digestOf(`${tokens[`${level}Token`]} ${token}`);
}

export async function signIn({ signIns }: Store, level: Level, tokens: Tokens): Promise<string> {
  const token = newToken(level);
  await signIns.add(idOf(token, level, tokens), Date.now() + LIFE_MS);
  return token;
}

export function signOut({ signIns }: Store, token: string, tokens: Tokens): Promise<void> {
  return signIns.remove(LEVELS.map((level) => idOf(token, level, tokens)));
}

/** Undefined unless this is the token of a browser that is signed in. */
export async function levelOfBrowser({ signIns }: Store, token: string, tokens: Tokens) {
  const level = LEVELS.find((each) => token.startsWith(`pawl_${each}_`));
  return level && (await signIns.has(idOf(token, level, tokens))) ? level : undefined;
}
