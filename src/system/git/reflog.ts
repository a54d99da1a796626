/** What an agent called its own commits. Git is not asked, since it would obey the agent's settings. */
import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { readText } from '../files.ts';

const MAX_BYTES = 4 * 2 ** 20;
const ENTRY = /^(\w+) (\w+) [^\t\n]* (\d+) [+-]\d+\t(?:commit( \(amend\))?: (.*))?/gm;

/** The titles of the commits made in `checkout` on top of `parent`, from the time `since` on. Oldest first. */
export function titlesSince(checkout: string, parent: string, since: number): string[] {
  const link = join(checkout, '.git');
  const gitDir = resolve(checkout, readIfSmallFile(link).match(/^gitdir: (.*)/)?.[1] ?? link);
  let titles: string[] | undefined;
  for (const [, from, to, time, amends, title] of readIfSmallFile(join(gitDir, 'logs/HEAD')).matchAll(
    ENTRY,
  )) {
    if (Number(time) < Math.floor(since / 1000)) continue;
    if (from === parent || to === parent) titles = [];
    if (amends) titles?.pop();
    if (title) titles?.push(title);
  }
  return titles ?? [];
}

/** A pipe would never end. */
function readIfSmallFile(file: string): string {
  const stats = unlessThrown(() => statSync(file));
  return (stats?.isFile() && stats.size <= MAX_BYTES && readText(file)) || '';
}
