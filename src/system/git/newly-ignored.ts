/** Files that only ignore rules newer than the base keep out of sight. */
import { isConvenience } from './conveniences.ts';
import { type Git, nulTerminated, type RawPath, readable } from './git.ts';

/** Of a checkout. */
interface Files {
  own: Git;
  path: string;
  place: { base: string };
  shared: { top: string };
}

/** What tools install and cache is not among them, though it often ignores itself. */
export async function newlyIgnored({ own, place, path, shared }: Files): Promise<RawPath[]> {
  const listing = ['ls-files', '-z', '--others', '--ignored', '--exclude-per-directory=.gitignore'];
  const ignored = (await own.fields([...listing, '--directory'])).filter(
    (entry) => !isConvenience(path, readable(entry).replace(/\/$/, ''), shared.top),
  );
  if (ignored.length === 0) return [];
  const { stdout } = await own.attempt(['check-ignore', '-v', '-z', '--no-index', '--stdin'], {
    input: nulTerminated(ignored.map((entry) => `./${entry}`)),
  });
  const rulesAtBase = new Map<string, Set<string>>();
  const found: RawPath[] = [];
  for (const [, file = '', rule = '', entry = ''] of stdout
    .toString('latin1')
    .matchAll(/([^\0]*)\0\d*\0([^\0]*)\0\.\/([^\0]*)\0/g)) {
    if (!rulesAtBase.has(file)) {
      const text = (
        await own.attempt(['cat-file', 'blob', `${place.base}:${readable(file)}`])
      ).stdout.toString();
      rulesAtBase.set(file, new Set(text.split('\n').map((line) => line.trim())));
    }
    if (!rulesAtBase.get(file)?.has(readable(rule).trim())) found.push(entry);
  }
  const folders = found.filter((entry) => entry.endsWith('/')).map((entry) => `:(literal)${readable(entry)}`);
  const inside = folders.length > 0 ? await own.fields([...listing, '--', ...folders]) : [];
  return [...new Set([...found.filter((entry) => !entry.endsWith('/')), ...inside])];
}
