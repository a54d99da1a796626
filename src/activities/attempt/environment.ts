/** The environment that a run's commands get. */

import { delimiter } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { withoutAccess } from '../../protocol/secrets.ts';
import type { RunRecord } from '../../run/record.ts';
import { readJson } from '../../system/files.ts';
import { withoutGitLocation } from '../../system/git/git.ts';
import { newMark, OWNER_VARIABLE } from '../../system/owners.ts';
import { insteadOfShell } from '../../system/run-secrets.ts';
import { ownerOf, type Services } from '../services.ts';

/** What an enclosing run, or the shell's own place, would otherwise pass down. */
const NOT_INHERITED =
  /^(PAWL_(RUN_ID|TURN|STEP|ATTEMPT|BASE|SPEC_DIR|WORKTREE|ITEM|LAST_SUCCESS_COMMIT|BRANCH|CHECKPOINT|PULL_REQUEST_URL|BIN|REPOSITORY|FORGE|INPUT_.*)|OLDPWD|NODE_CHANNEL_.*)$/;

export function hasShellEnvironment({ home }: Services, runId: string): boolean {
  return readJson(home.environmentFile(runId)) !== undefined;
}

/** That of the shell that started the run, or else the worker's with the PATH of `apply`. Git gets this one, marked as the run's. */
export function baseEnvironment(
  { home, workerEnv, hosting }: Services,
  run: string | Pick<RunRecord, 'id' | 'searchPath'>,
  shellEnv?: Environment,
): Environment {
  const { id: runId, searchPath } = typeof run === 'string' ? { id: run, searchPath: undefined } : run;
  const shell = shellEnv ?? readJson<Environment>(home.environmentFile(runId));
  const inherited = Object.entries(
    withoutAccess(withoutGitLocation(shell ?? insteadOfShell({ home, workerEnv, hosting })), workerEnv),
  ).filter(([name]) => !NOT_INHERITED.test(name));
  // With the worker's mark too, the service can end them the moment that the worker dies.
  const marks = [workerEnv[OWNER_VARIABLE], newMark(ownerOf(home, runId))].filter(Boolean).join(',');
  const env: Environment = { ...Object.fromEntries(inherited), [OWNER_VARIABLE]: marks };
  if (!searchPath || shellEnv) return env;
  // Another machine's PATH may add to a worker's programs, but replaces none.
  const paths = hosting.shared ? [env.PATH, searchPath] : [searchPath, env.PATH];
  return {
    ...env,
    PATH: [...new Set(paths.flatMap((path) => path?.split(delimiter) ?? []))].join(delimiter),
  };
}

/** Replaces `${NAME}` and `${NAME:-fallback}`. No shell is involved, so a value stays one piece of text. */
export function expandVariables(text: string, env: Environment): string {
  return text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
    const value = env[name] || (fallback ?? env[name]);
    if (value !== undefined) return value;
    throw new PawlError(
      'bad-request',
      `The spec uses \${${name}}, which is not set. Set it in your shell or in the envFile.`,
    );
  });
}
