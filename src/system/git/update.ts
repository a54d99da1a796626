/**
 * The one way in which Pawl changes a user's checkout, or moves a branch of theirs: whole or not at all.
 *
 * An update holds its repository's lock, against every home, and works in `pawl/` of the git folder.
 *
 * 1. The new files are written there, through the user's filters. Nothing of theirs has changed yet.
 * 2. The journal is written, and the files are swapped in (see swap.ts).
 * 3. It takes effect: the branch moves or, where there is none, the journal is marked.
 * 4. The indexes, and the HEADs of submodules, follow.
 *
 * Whoever next has the lock and finds a journal undoes the update if it had not taken effect, and
 * otherwise finishes it. Git works only on copies of an index, so `index.lock` is ours if it names the update.
 */
import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf, PawlError, unlessThrown } from '../../protocol/errors.ts';
import type { Environment, Home } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import { tryFileLock } from '../file-lock.ts';
import { copyKeepingTime, readJson, readText, removeTree } from '../files.ts';
import { isAncestor } from './changes.ts';
import { Git, GitKilled, nulTerminated, onDisk, type RawPath, readable } from './git.ts';
import { type Edit, editIndex, editsBetween, mergeText } from './merge.ts';
import { bareGit, withIndexCopy } from './repository.ts';
import { GITLINK } from './submodules.ts';
import { ChangedMeanwhile, makeFolders, obstacleTo, type Swap, Swapper } from './swap.ts';

export interface Update {
  /** For reflogs. */
  reason: string;
  /** Absent for a branch that is not checked out. */
  checkout?: string;
  branch?: Move & { ref: string };
  parts: Part[];
}

export interface Move {
  from: string;
  to: string;
}

/** What changes in the checkout, or in one of its submodules. */
export interface Part {
  /** The submodule's path with a slash, or ''. Other paths start from there. */
  at: RawPath;
  writes: Write[];
  /** HEAD moves, and the index with it. A submodule's is detached. */
  head?: Move;
  /** Paths that the index is to say are off the disk, as in a sparse checkout, and those that no longer are. */
  hide: RawPath[];
  show: RawPath[];
}

export interface Write extends Edit {
  /** As in a {@link Swap}. */
  found?: string;
  /** To be written as it is, in place of `now`'s content. */
  text?: Buffer;
}

export interface Updater {
  home: Home;
  env: Environment;
  log: Pick<Logger, 'warn'>;
  signal?: AbortSignal;
}

interface Journal extends Omit<Update, 'checkout' | 'parts'> {
  /** From the git folder, so that a repository can be moved or copied. */
  root: string;
  swaps: Swap[];
  parts: Omit<Part, 'writes'>[];
}

const PLANS = 3;
const POLL_MS = 50;
/** How long another git command may keep a lock that is needed. */
const PATIENCE_MS = 2000;

/**
 * Makes the update that `plan` gives, which runs under the lock, and again if the user changes a file
 * meanwhile. `gitDir` is the folder that a repository's worktrees share.
 */
export async function updateCheckout<Plan extends { update?: Update }>(
  by: Updater,
  gitDir: string,
  plan: () => Promise<Plan>,
): Promise<Plan> {
  let release = lockOf(gitDir);
  for (; !release; release = lockOf(gitDir)) await sleep(POLL_MS, undefined, { signal: by.signal });
  try {
    await recover(by, gitDir);
    for (let count = 1; ; count++) {
      try {
        const planned = await plan();
        if (planned.update) await apply(by, gitDir, planned.update);
        return planned;
      } catch (error) {
        if (!(error instanceof ChangedMeanwhile)) throw error;
        if (count === PLANS)
          throw new PawlError(
            'unavailable',
            `${error.message} keeps changing, so nothing was merged. Stop what writes to it, and try again.`,
          );
      }
    }
  } finally {
    release();
  }
}

/** For the start of a service: finishes or undoes what its last one left. */
export async function recoverUpdates(by: Updater): Promise<void> {
  for (const name of unlessThrown(() => readdirSync(by.home.updatesDir)) ?? []) {
    const note = join(by.home.updatesDir, name);
    const gitDir = readText(note);
    let release: (() => void) | undefined;
    try {
      // The repository may come back. And another home that has the lock has recovered it.
      if (gitDir && !existsSync(gitDir)) continue;
      release = gitDir ? lockOf(gitDir) : undefined;
      if (gitDir && release) await recover(by, gitDir);
      rmSync(note);
    } catch (error) {
      by.log.warn({ err: error, gitDir }, 'could not recover an interrupted merge');
    } finally {
      release?.();
    }
  }
}

function lockOf(gitDir: string): (() => void) | undefined {
  mkdirSync(join(gitDir, 'pawl'), { recursive: true });
  return tryFileLock(join(gitDir, 'pawl', 'mutex'));
}

async function recover(by: Updater, gitDir: string): Promise<void> {
  for (const name of readdirSync(join(gitDir, 'pawl')).filter((each) => each.startsWith('update-'))) {
    const dir = join(gitDir, 'pawl', name);
    const journal = readJson<Journal>(join(dir, 'journal'));
    if (journal) await new Transaction(by, gitDir, dir, journal).conclude();
    // A git that outlived its worker may still be writing there.
    unlessThrown(() => removeTree(dir));
  }
}

async function apply(by: Updater, gitDir: string, { checkout, parts, ...update }: Update): Promise<void> {
  const dir = join(gitDir, 'pawl', `update-${randomUUID()}`);
  const note = join(by.home.updatesDir, basename(dir));
  const transaction = new Transaction(by, gitDir, dir, {
    ...update,
    root: relative(gitDir, checkout ?? gitDir),
    swaps: parts.flatMap(({ at, writes }) =>
      writes.flatMap(({ raw, found, now }) => (found || now ? { raw: at + raw, found, deletes: !now } : [])),
    ),
    parts: parts.map(({ writes, ...part }) => part),
  });
  let failure: unknown;
  try {
    for (const folder of [dirname(note), dir]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(note, gitDir);
    for (const part of parts) await transaction.stage(part);
    by.signal?.throwIfAborted();
    await transaction.takeEffect();
  } catch (error) {
    failure = error;
  }
  const { done, beside } = await transaction.conclude();
  removeTree(dir);
  rmSync(note, { force: true });
  if (done) return;
  const kept = `You edited files meanwhile. What they held before is in ${shortList(beside.map(readable))}.`;
  if (beside.length > 0) throw new PawlError('conflict', `Nothing was merged. ${kept}`);
  if (by.signal?.aborted || [PawlError, ChangedMeanwhile, GitKilled].some((kind) => failure instanceof kind))
    throw failure;
  throw new PawlError(
    'conflict',
    `Could not write to ${checkout ?? gitDir}, so nothing was merged. Mend this, and try again: ${messageOf(failure)}`,
  );
}

class Transaction {
  private readonly root: string;
  private readonly files: Swapper;
  private readonly repo: Git;
  private readonly file: string;
  private readonly mark: string;
  private readonly lockText: string;

  constructor(
    private readonly by: Updater,
    gitDir: string,
    private readonly dir: string,
    private readonly journal: Journal,
  ) {
    this.root = resolve(gitDir, journal.root);
    this.files = new Swapper(this.root, dir, journal.swaps);
    this.repo = bareGit(gitDir, by.env);
    this.file = join(dir, 'journal');
    this.mark = join(dir, 'done');
    this.lockText = `Pawl is merging (${basename(dir)}). If it was killed, \`pawl up\` puts this right.\n`;
  }

  private gitAt(at: RawPath): Git {
    return Git.in(join(this.root, readable(at)), this.by.env);
  }

  private get indexed(): Journal['parts'] {
    return this.journal.parts.filter(({ head, show }) => head || show.length > 0);
  }

  async stage({ at, writes }: Part): Promise<void> {
    const into = join(this.files.staged, readable(at), '/');
    const stored = writes.filter(({ now, text }) => now && !text).map(({ raw }) => raw);
    mkdirSync(into, { recursive: true });
    if (stored.length > 0)
      await withIndexCopy(this.gitAt(at), async (git) => {
        await editIndex(git, writes);
        // Git takes attributes from the index only where the working tree has none.
        const elsewhere = writes.some(({ raw }) => basename(raw) === '.gitattributes')
          ? { GIT_DIR: await git.text(['rev-parse', '--absolute-git-dir']), GIT_WORK_TREE: into }
          : undefined;
        await (elsewhere ? git.with(elsewhere, into) : git).bytes(
          ['checkout-index', `--prefix=${into}`, '-z', '--stdin'],
          { input: nulTerminated(stored) },
        );
      });
    for (const { raw, now, text } of writes) {
      if (!text) continue;
      makeFolders(into, raw);
      writeFileSync(onDisk(into, raw), text, { mode: now?.mode === '100755' ? 0o777 : 0o666 });
    }
  }

  async takeEffect(): Promise<void> {
    const { branch, parts, reason } = this.journal;
    writeFileSync(this.file, JSON.stringify(this.journal), { flush: true });
    for (const { at, head } of this.indexed) {
      const git = this.gitAt(at);
      await this.lockIndex(git);
      const left = at === '' && branch && (await git.maybe(['symbolic-ref', 'HEAD'])) !== branch.ref;
      if (left || (head && (await git.maybe(['rev-parse', 'HEAD'])) !== head.from))
        throw new ChangedMeanwhile(`${readable(at)}HEAD`);
    }
    await this.files.swapAll();
    if (!branch) return writeFileSync(this.mark, '', { flush: true });
    // From the checkout, so that the reflog of its HEAD says so too.
    const git = parts.length > 0 ? this.gitAt('') : this.repo;
    const { code, stderr } = await git.attempt([
      'update-ref',
      '-m',
      reason,
      branch.ref,
      branch.to,
      branch.from,
    ]);
    if (code === 0) return;
    if ((await git.maybe(['rev-parse', branch.ref])) !== branch.from) throw new ChangedMeanwhile(branch.ref);
    const lock = /'(.*\.lock)': File exists/.exec(stderr)?.[1];
    throw lock ? busy(lock) : new Error(stderr.trim());
  }

  /** Finishes it or undoes it. It can be interrupted too, and called again. */
  async conclude(): Promise<{ done: boolean; beside: RawPath[] }> {
    if (!existsSync(this.file)) return { done: false, beside: [] };
    const { branch } = this.journal;
    const unmerge = async (texts: Buffer[]) => {
      const { clean, text } = await mergeText(this.repo, texts, 'before');
      return clean ? text : undefined;
    };
    try {
      if (branch && this.files.reachedAll)
        await this.clearRefLocks(
          this.journal.parts.length > 0 ? this.gitAt('') : this.repo,
          [branch.ref, 'HEAD'],
          branch.to,
        );
      const done = branch
        ? this.files.reachedAll && (await isAncestor(this.repo, branch.to, branch.ref))
        : existsSync(this.mark);
      const beside = done ? [] : await this.files.undo(unmerge);
      if (beside.length > 0)
        this.by.log.warn(
          { checkout: this.root, files: beside.map(readable) },
          'undid a merge, and put saved files beside edited ones',
        );
      if (done) this.files.tidy();
      for (const part of this.indexed) {
        if (!existsSync(join(this.root, readable(part.at), '.git'))) continue;
        if (done) await this.follow(part);
        const lock = `${await gitPath(this.gitAt(part.at), 'index')}.lock`;
        if (this.holds(lock)) rmSync(lock);
      }
      rmSync(this.file);
      return { done, beside };
    } catch (error) {
      if (error instanceof GitKilled) throw error;
      throw new PawlError(
        'conflict',
        `A merge into ${this.root} was interrupted, and could not be finished or undone: ${messageOf(error)}\n` +
          `Mend that, and try again. Your files from before it are safe in ${this.files.saved}.`,
      );
    }
  }

  /** Leaves alone whatever the user has staged or checked out since. */
  private async follow({ at, head, hide, show }: Journal['parts'][number]): Promise<void> {
    const git = this.gitAt(at);
    await this.lockIndex(git);
    if (head && at !== '') await this.clearRefLocks(git, ['HEAD'], head.to);
    const now = await git.maybe(['rev-parse', '--verify', '--quiet', 'HEAD']);
    if (head && at !== '' && now === head.from)
      await git.bytes(['update-ref', '--no-deref', '-m', this.journal.reason, 'HEAD', head.to, head.from]);
    else if (head && now !== head.to) return;

    const index = await gitPath(git, 'index');
    const next = `${index}.pawl`;
    rmSync(`${next}.lock`, { force: true });
    rmSync(next, { force: true });
    if (existsSync(index)) copyKeepingTime(index, next);
    const copy = git.with({ GIT_INDEX_FILE: next });
    if (head) {
      const staged = new Set(
        (await copy.differences('diff-index', '--cached', head.from)).map(({ raw }) => raw),
      );
      const edits = (await editsBetween(git, head.from, head.to)).filter(({ raw }) => !staged.has(raw));
      await editIndex(copy, edits);
      // Git keeps an empty folder for a submodule that is not checked out.
      for (const { raw, was, now } of edits.filter(({ raw }) => !hide.includes(raw))) {
        const folder = onDisk(git.cwd, raw);
        if (now?.mode === GITLINK && !obstacleTo(git.cwd, raw)) mkdirSync(folder, { recursive: true });
        else if (was?.mode === GITLINK && !now) unlessThrown(() => rmdirSync(folder));
      }
    }
    const listed = new Set(await copy.fields(['ls-files', '-z']));
    for (const [flag, paths] of Object.entries({ '--skip-worktree': hide, '--no-skip-worktree': show })) {
      const input = nulTerminated(paths.filter((path) => listed.has(path)));
      if (input.length > 0) await copy.bytes(['update-index', flag, '-z', '--stdin'], { input });
    }
    await copy.attempt(['update-index', '-q', '--refresh']);
    if (existsSync(next)) renameSync(next, index);
  }

  private holds(lock: string): boolean {
    const text = readText(lock);
    // It is empty if the kill came between making it and writing to it.
    return text === this.lockText || (text === '' && readText(join(this.dir, 'locking')) === lock);
  }

  private async lockIndex(git: Git): Promise<void> {
    const lock = `${await gitPath(git, 'index')}.lock`;
    const intent = join(this.dir, 'locking');
    for (const deadline = Date.now() + PATIENCE_MS; !this.holds(lock); ) {
      if (Date.now() > deadline) throw busy(lock);
      if (existsSync(lock)) {
        await sleep(POLL_MS);
        continue;
      }
      writeFileSync(intent, lock);
      try {
        writeFileSync(lock, this.lockText, { flag: 'wx' });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
      }
      rmSync(intent);
    }
  }

  /** Those of a killed `update-ref`: made during the update, naming no other commit, and never given up. */
  private async clearRefLocks(git: Git, refs: string[], commit: string): Promise<void> {
    const began = statSync(this.file).mtimeMs;
    const isOurs = (lock: string) => {
      const made = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      return made >= began && ['', commit].includes(readText(lock)?.trim() ?? '');
    };
    const locks = await Promise.all(refs.map(async (ref) => `${await gitPath(git, ref)}.lock`));
    const deadline = Date.now() + PATIENCE_MS;
    while (locks.some(isOurs) && Date.now() < deadline) await sleep(POLL_MS);
    for (const lock of locks.filter(isOurs)) rmSync(lock, { force: true });
  }
}

function gitPath(git: Git, name: string): Promise<string> {
  return git.text(['rev-parse', '--path-format=absolute', '--git-path', name]);
}

function busy(lock: string): PawlError {
  return new PawlError(
    'unavailable',
    `Git holds ${lock}, so nothing was merged. If no git command is at work there, a killed one left that file: delete it, and try again.`,
  );
}
