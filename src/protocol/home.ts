/** Where Pawl keeps its state. Clients and the service meet through these files. */
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { withoutUndefined } from './records.ts';

export type Environment = Record<string, string>;

export class Home {
  constructor(readonly path: string) {}

  static from(env: NodeJS.ProcessEnv): Home {
    return new Home(env.PAWL_HOME ? resolve(env.PAWL_HOME) : join(foldersOf(env).data, 'pawl'));
  }

  /** A {@link ServiceFile}, present from the service's start until its clean stop. */
  get serviceFile(): string {
    return join(this.path, 'service.json');
  }

  /** A {@link Settings} file. */
  get settingsFile(): string {
    return join(this.path, 'settings.json');
  }

  get lockFile(): string {
    return join(this.path, 'service.lock');
  }

  /** The id of the process that holds the lock. It means nothing while the lock is free. */
  get pidFile(): string {
    return join(this.path, 'service.pid');
  }

  /** See holders.ts. */
  get holdersDir(): string {
    return join(this.path, 'holders');
  }

  /** Notes of what attempts have spent, until the store has it. */
  get spendDir(): string {
    return join(this.path, 'spend');
  }

  /** Present once a person has agreed to runs with no sandbox, on a machine where none works. */
  get unconfinedFile(): string {
    return join(this.path, 'unconfined');
  }

  /** The worker's temporary files, where no confined command can change them. */
  get temporaryDir(): string {
    return join(this.path, 'tmp');
  }

  get forgeAnswersFile(): string {
    return join(this.path, 'forge-answers.json');
  }

  get storeFile(): string {
    return join(this.path, 'store.db');
  }

  get temporalFile(): string {
    return join(this.path, 'temporal.db');
  }

  get logFile(): string {
    return join(this.path, 'service.log');
  }

  /** Names each repository whose checkout is being changed, for the next start if this one is killed. */
  get updatesDir(): string {
    return join(this.path, 'updates');
  }

  /** Has the spec of a `pawl run --goal`. */
  specDir(digest: string): string {
    return join(this.path, 'specs', digest);
  }

  /** Clones of repositories that specs name by URL, and scratch ones for `repo: none`. */
  repository(name: string): string {
    return join(this.path, 'repositories', name);
  }

  worktree(runId: string): string {
    return join(this.path, 'worktrees', slug(runId));
  }

  /** The `.pawl-run` folder of a removed worktree whose run the store did not have. */
  recovered(runId: string): string {
    return join(this.path, 'recovered', slug(runId));
  }

  /** What a run needs beside its worktree, out of the agent's way. */
  runDir(runId: string): string {
    return join(this.path, 'runs', slug(runId));
  }

  /** The environment of the shell that started a run. It exists only while the run lives. */
  environmentFile(runId: string): string {
    return join(this.runDir(runId), 'environment.json');
  }
}

/** Programs that Pawl installed, shared by all homes. */
export function cacheDir(env: NodeJS.ProcessEnv): string {
  return join(foldersOf(env).cache, 'pawl');
}

export type Folders = Record<'home' | 'config' | 'data' | 'state' | 'cache', string>;

/** The user's, as the XDG specification has them. */
export function foldersOf(env: NodeJS.ProcessEnv): Folders {
  const home = env.HOME || homedir();
  const xdg = (value: string | undefined, usual: string) =>
    value && isAbsolute(value) ? value : join(home, usual);
  return {
    home,
    config: xdg(env.XDG_CONFIG_HOME, '.config'),
    data: xdg(env.XDG_DATA_HOME, '.local/share'),
    state: xdg(env.XDG_STATE_HOME, '.local/state'),
    cache: xdg(env.XDG_CACHE_HOME, '.cache'),
  };
}

/** Text made safe for a git ref, a file name and a URL. */
export function slug(text: string): string {
  const plain = text.normalize('NFKD').replace(/\p{M}/gu, '');
  return plain.replace(/[^\w-]+/g, '-').replace(/^-+|-+$/g, '') || 'loop';
}

export function environmentOf(env: NodeJS.ProcessEnv): Environment {
  return withoutUndefined(env);
}

export interface Build {
  version: string;
  /** A digest of the built code, which tells two builds of one version apart. */
  id: string;
}

export interface ServiceFile {
  pid: number;
  /** In a fleet, a `worker` takes runs, and a `server` only answers the API. */
  role: 'alone' | 'server' | 'worker';
  url: string;
  temporalAddress: string;
  temporalUiUrl: string | null;
  readToken: string;
  controlToken: string;
  build: Build;
}

export interface Tokens {
  readToken: string;
  controlToken: string;
}

/** What a home keeps from one service to the next. */
export interface Settings extends Tokens {
  id: string;
  /** The digests of the tokens that `pawl tokens replace` has replaced. */
  revoked?: string[];
  /** Tried first, so that links keep working after a restart. */
  ports: { api?: number; temporal?: number; temporalUi?: number };
}

/** What the service's program tells the command that ran it. */
export type ServiceMessage =
  | { kind: 'progress'; message: string }
  | { kind: 'ready' }
  | { kind: 'taken' }
  | { kind: 'stopped'; wasRunning: boolean }
  | { kind: 'replaced' }
  | { kind: 'examined'; findings: Finding[] }
  | { kind: 'failed'; message: string };

/** One line of `pawl doctor`. */
export interface Finding {
  name: string;
  status: 'ok' | 'warning' | 'problem';
  detail: string;
  /** For a runtime. */
  version?: string | null;
  capabilities?: object;
}
