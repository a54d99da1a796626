/** Runs git so that nothing in a repository's configuration runs code, signs, or hides a change. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { type ExecResult, TOO_MUCH_OUTPUT } from '../supervisor.ts';
import { launch } from './launchers.ts';

const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.untrackedCache=false',
  'core.splitIndex=false',
  'core.ignoreStat=false',
  'core.safecrlf=false',
  'commit.gpgSign=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'submodule.recurse=false',
].flatMap((setting) => ['-c', setting]);

/** Set inside git hooks, where they would point every git command at the user's own checkout. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)$/;

export function withoutGitLocation(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATING.test(name)));
}

export interface GitOptions {
  input?: Uint8Array | string;
  timeoutMs?: number;
}

class GitError extends Error {
  override readonly name = 'GitError';
}

/** Something outside ended git. What it was doing can be done again. */
export class GitKilled extends Error {
  override readonly name = 'GitKilled';
}

/** By SIGKILL and SIGTERM. */
const KILLED = [137, 143];

function commandIn(args: string[]): string | undefined {
  return args.find((word, index) => !word.startsWith('-') && args[index - 1] !== '-c');
}

/** Even plumbing obeys `submodule.NAME.ignore`, which no one setting turns off. */
function hidingNothing(args: string[]): string[] {
  const command = commandIn(args);
  if (command !== 'diff-tree' && command !== 'diff-index') return args;
  return args.toSpliced(args.indexOf(command) + 1, 0, '--ignore-submodules=none');
}

export class Git {
  private constructor(
    readonly cwd: string,
    private readonly env: Environment,
  ) {}

  static in(cwd: string, env: Environment): Git {
    const fixed = {
      GIT_TERMINAL_PROMPT: '0',
      GIT_NO_REPLACE_OBJECTS: '1',
      GIT_OPTIONAL_LOCKS: '0',
      LC_ALL: 'C',
    };
    return new Git(cwd, { ...withoutGitLocation(env), ...fixed });
  }

  with(env: Environment, cwd = this.cwd): Git {
    return new Git(cwd, { ...this.env, ...env });
  }

  /** Git that finds its repository from its folder again. */
  outside(): Git {
    return new Git(this.cwd, withoutGitLocation(this.env));
  }

  /** For commands whose exit code is an answer. */
  async attempt(args: string[], { input, timeoutMs }: GitOptions = {}): Promise<ExecResult> {
    const result = await launch(
      { argv: ['git', ...SETTINGS, ...hidingNothing(args)], cwd: this.cwd, env: this.env, input },
      timeoutMs,
    );
    if (result.code === 127) {
      throw new PawlError(
        'bad-request',
        `Could not run git in ${this.cwd}. Check that git is on PATH and the folder exists.`,
      );
    }
    // Its answer is unknown, and must not be read as a no.
    if (KILLED.includes(result.code) && !timeoutMs) throw new GitKilled(`git ${commandIn(args)} was killed.`);
    if (result.code === TOO_MUCH_OUTPUT)
      throw new GitError(`git ${commandIn(args)} failed in ${this.cwd}: ${result.stderr}`);
    return result;
  }

  async bytes(args: string[], options?: GitOptions): Promise<Buffer> {
    const { code, stdout, stderr } = await this.attempt(args, options);
    if (code !== 0)
      throw new GitError(`git ${commandIn(args)} failed in ${this.cwd}: ${stderr.trim() || `exit ${code}`}`);
    return stdout;
  }

  async text(args: string[], options?: GitOptions): Promise<string> {
    return (await this.bytes(args, options)).toString().replace(/\n$/, '');
  }

  /** Undefined if the command fails. */
  async maybe(args: string[]): Promise<string | undefined> {
    const { code, stdout } = await this.attempt(args);
    return code === 0 ? stdout.toString().replace(/\n$/, '') : undefined;
  }

  /** For `-z` output. */
  async fields(args: string[], options?: GitOptions): Promise<RawPath[]> {
    return (await this.bytes(args, options)).toString('latin1').split('\0').slice(0, -1);
  }

  /** The files that `diff-tree` or `diff-index` finds to differ. A rename is a deletion and an addition. */
  async differences(command: 'diff-tree' | 'diff-index', ...args: string[]): Promise<Difference[]> {
    const fields = await this.fields([command, '-r', '--raw', '-z', '--no-renames', '--no-abbrev', ...args]);
    const found: Difference[] = [];
    for (let at = 0; at < fields.length; at += 2) {
      const [oldMode = '', mode = '', oldObject = '', object = '', status] = (fields[at] ?? '')
        .slice(1)
        .split(' ');
      const change = status === 'A' ? 'added' : status === 'D' ? 'deleted' : 'edited';
      found.push({
        raw: fields[at + 1] ?? '',
        change,
        was: { mode: oldMode, object: oldObject },
        now: { mode, object },
      });
    }
    return found;
  }
}

/** What a tree or an index has at one path. */
export interface Version {
  mode: string;
  object: string;
}

export const LINK = '120000';

export interface Difference {
  raw: RawPath;
  change: 'edited' | 'deleted' | 'added';
  /** All zeros on the side that lacks it. */
  was: Version;
  now: Version;
}

/** A path with one character for each byte, so that a name in any encoding goes back to git as it came. */
export type RawPath = string;

export function nulTerminated(paths: RawPath[]): Buffer {
  return Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
}

export function readable(path: RawPath): string {
  return Buffer.from(path, 'latin1').toString();
}

export function onDisk(root: string, path: RawPath): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, 'latin1')]);
}

/** For a ref that only one run writes, when no process of its last attempt is left. */
export function clearRefLock(gitDir: string, ref: string): void {
  rmSync(join(gitDir, `${ref}.lock`), { force: true });
}
