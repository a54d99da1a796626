/**
 * Keeps secrets that the base lacks out of checkpoints. Each is replaced on disk before git stores the
 * file, so the rest of the work stays and the gates see what the checkpoint holds.
 *
 * What was replaced is noted in `.pawl-run`, which goes with the work through a crash, a takeover or a
 * rerun. No pass counts while the files show a replacement that no agent has had a turn to put right.
 */
import { copyFileSync, lstatSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { unlessThrown } from '../../protocol/errors.ts';
import type { StartedRun } from '../../run/record.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Plan } from '../../spec/plan.ts';
import { inTemporaryFolder } from '../../system/files.ts';
import { type Git, nulTerminated, onDisk, type RawPath, readable } from '../../system/git/git.ts';
import type { Screen } from '../../system/git/stage.ts';
import { environmentsOfRun } from '../../system/run-secrets.ts';
import {
  type Found,
  lackedBy,
  removeSecrets,
  secretsInFile,
  showsRemoval,
} from '../../system/secret-files.ts';
import { knownSecrets } from '../../system/secret-scan.ts';
import type { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';
import { type RunFiles, UNSTORED } from './run-files.ts';

/** What a screen needs of a workspace. */
export interface Screened {
  services: Services;
  run: StartedRun;
  plan: Plan;
  journal: Journal;
  files: RunFiles;
}

/** The files among `paths` that hold secrets which the base lacks. */
async function findSecrets(
  { services, run, plan }: Screened,
  ...[{ git, base, prefix }, paths]: Parameters<Screen>
) {
  const isAllowed = globMatcher(plan.workspace.allowSecrets ?? []);
  const known = knownSecrets(environmentsOfRun(services, run, plan));
  const root = realpathSync(git.cwd);
  const found = new Map<RawPath, Found[]>();
  for (const path of paths) {
    const file = isAllowed(prefix + readable(path)) ? undefined : plainFile(root, path);
    const secrets = file ? await secretsInFile(file, path, known) : [];
    if (secrets.length > 0) found.set(path, secrets);
  }
  if (found.size === 0) return [];
  for (const path of await encrypted(git, [...found.keys()])) found.delete(path);

  const lacked = await lackedBy(git, base, found, known);
  return [...found].flatMap(([path, all]) => {
    const secrets = all.filter(({ value }) => lacked.has(value));
    return secrets.length > 0 ? { path, file: onDisk(root, path), secrets } : [];
  });
}

/** For a look at work that is under way. It stages copies without their secrets, and leaves the files alone. */
export function screenOfCopies(workspace: Screened): Screen {
  return async (repository, paths) => {
    const { git } = repository;
    const changes = await findSecrets(workspace, repository, paths);
    for (const { path, file, secrets } of changes)
      await inTemporaryFolder(
        join(workspace.services.home.runDir(workspace.run.id), 'copy-'),
        async (dir) => {
          const copy = join(dir, 'file');
          copyFileSync(file, copy);
          await removeSecrets(Buffer.from(copy), secrets, dir);
          const blob = await git.text(['hash-object', '-w', '--no-filters', copy]);
          const mode = lstatSync(copy).mode & 0o100 ? '100755' : '100644';
          await git.bytes(['update-index', '--add', '--replace', '-z', '--index-info'], {
            input: nulTerminated([`${mode} ${blob}\t${path}`]),
          });
        },
      );
    return changes.map(({ path }) => path);
  };
}

/** `onRemoval` is called when a file is about to be changed. */
export function screenOf(workspace: Screened, onRemoval?: () => void): Screen {
  const { run, journal, files } = workspace;
  return async (repository, paths) => {
    const { prefix } = repository;
    const changes = await findSecrets(workspace, repository, paths);
    if (changes.length === 0) return undefined;

    const removed = changes.flatMap(({ path, secrets }) => placesOf(prefix + readable(path), secrets));
    onRemoval?.();
    const noted = removed.map((each) => ({ ...each, turn: run.turn }));
    files.write(NOTE, JSON.stringify([...noted, ...readNote(files)].slice(0, MAX_NOTED)));
    journal.emit('loop.secrets.removed', { turn: run.turn, secrets: removed.slice(0, MAX_NOTED) });
    files.makeFolder(UNSTORED.screened);
    const scratchDir = join(files.dir, UNSTORED.screened);
    for (const { file, secrets } of changes) await removeSecrets(file, secrets, scratchDir);
    return undefined;
  };
}

/** Undefined for anything else, and for a path that leads through a link, which could be to the user's own file. */
function plainFile(root: string, path: RawPath): Buffer | undefined {
  const file = onDisk(root, path);
  const isPlain = () => lstatSync(file).isFile() && realpathSync.native(file, 'buffer').equals(file);
  return unlessThrown(isPlain) ? file : undefined;
}

/** The paths that git stores through a filter such as git-crypt's, and so are the place for secrets. */
async function encrypted(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const fields = await git.fields(['check-attr', '-z', '--stdin', 'filter'], { input: nulTerminated(paths) });
  const filterOf = (index: number) => fields[index * 3 + 2] ?? '';
  const working = new Set<string>();
  for (const filter of new Set(paths.map((_, index) => filterOf(index))))
    if (/crypt|sops/.test(filter) && (await git.maybe(['config', `filter.${filter}.clean`])))
      working.add(filter);
  return paths.filter((_, index) => working.has(filterOf(index)));
}

/** The first of each kind. Where several rules find one secret, the first names it. */
function placesOf(path: string, secrets: Found[]) {
  const lines = new Map<string, number>();
  let at = 0;
  for (const { start, end, kind, line } of secrets) {
    if (start >= at && !lines.has(kind)) lines.set(kind, line);
    at = Math.max(at, end);
  }
  return [...lines].map(([kind, line]) => ({ path, line, kind }));
}

// The note.

const NOTE = 'removed-secrets.json';
const MAX_NOTED = 100;
const MAX_NOTE_CHARS = 1_000_000;

/** `toldIn` is the later turn in which an agent, having been told, finished its step. */
const noteSchema = z.array(
  z.object({
    path: z.string(),
    line: z.number(),
    kind: z.string(),
    turn: z.number(),
    toldIn: z.number().optional(),
  }),
);

function readNote(files: RunFiles): z.infer<typeof noteSchema> {
  const text = files.read(NOTE, MAX_NOTE_CHARS);
  return (text && unlessThrown(() => noteSchema.parse(JSON.parse(text)))) || [];
}

/** What each agent of this turn is to hear of. */
export function removalsToTell(files: RunFiles, turn: number) {
  return readNote(files).filter(({ toldIn = turn }) => toldIn === turn);
}

/** Call when an agent has finished its step. One in the turn of the removal may be only a reviewer. */
export function markRemovalsTold(files: RunFiles, turn: number): void {
  const open = removalsToTell(files, turn).map((each) =>
    each.turn === turn ? each : { ...each, toldIn: turn },
  );
  if (open.length > 0) files.write(NOTE, JSON.stringify(open));
  else files.remove(NOTE);
}

/** Whether the files under `worktree` show a replacement that no agent has had a turn to put right. */
export async function isAltered(files: RunFiles, worktree: string): Promise<boolean> {
  for (const { path, toldIn } of readNote(files)) {
    const file =
      toldIn === undefined && plainFile(realpathSync(worktree), Buffer.from(path).toString('latin1'));
    if (file && (await showsRemoval(file))) return true;
  }
  return false;
}
