/** Questions to the repository's forge, answered by the exit code, for a spec's `wait` and `if`. They need no service. */

import type { Forge, ForgeAddress } from '../../forges/forge.ts';
import { forgeAt, forgeOf } from '../../forges/index.ts';
import { anyRed, verdictOn } from '../../forges/verdict.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { environmentOf } from '../../protocol/home.ts';
import { plainText } from '../../protocol/text.ts';
import { Git } from '../../system/git/git.ts';
import { endLaunchers } from '../../system/git/launchers.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';

const [YES, NO, NOT_YET] = [0, 1, 75];
const MAX_LOGS = 5;

export function checks(
  revision: string | undefined,
  options: JsonOption & { failed?: boolean; repairs?: string },
): Promise<void> {
  return answer(options, async (forge, git) => {
    const commit = await commitOf(git, revision ?? 'HEAD');
    const branch = revision ? undefined : (await git.maybe(['branch', '--show-current'])) || undefined;
    const found = await forge.checks(commit, branch);
    const before = options.repairs ? await forge.checks(await commitOf(git, options.repairs)) : [];
    const verdict = options.failed ? anyRed(found) : verdictOn(found, before);
    const lines = verdict.state === 'failed' ? [] : [verdict.why];
    for (const [at, check] of (verdict.state === 'failed' ? verdict.failed : []).entries()) {
      const log = at < MAX_LOGS ? await forge.log(check) : undefined;
      lines.push([`Failed: ${check.name}`, check.url, log ?? check.summary].filter(Boolean).join('\n'));
    }
    const text = plainText(lines.join('\n\n'));
    report(options, { commit, state: verdict.state, checks: found, text }, () => out.line(text));
    if (verdict.state === 'pending') return NOT_YET;
    return (verdict.state === 'failed') === Boolean(options.failed) ? YES : NO;
  });
}

export function byWriter(number: number, options: JsonOption): Promise<void> {
  return answer(options, async (forge) => {
    const { author } = await forge.state(number);
    const canWrite = await forge.canWrite(author);
    report(options, { author: author.name, canWrite }, () =>
      out.line(`${author.name} ${canWrite ? 'can' : 'cannot'} write to ${forge.address.repository}.`),
    );
    return canWrite ? YES : NO;
  });
}

/** An error is no answer, so it must end in neither 0 nor 1. */
async function answer(options: JsonOption, ask: (forge: Forge, git: Git) => Promise<number>): Promise<void> {
  const env = environmentOf(process.env);
  const git = Git.in(process.cwd(), env);
  try {
    const forge = await (env.PAWL_FORGE
      ? forgeAt(JSON.parse(env.PAWL_FORGE) as ForgeAddress, env)
      : forgeOf(git, { remote: 'origin' }, env));
    process.exitCode = await ask(forge, git);
  } catch (error) {
    if (error instanceof PawlError && error.code === 'bad-request') throw error;
    err.line(messageOf(error));
    if (options.json) out.json({ error: { code: 'unavailable', message: messageOf(error) } });
    process.exitCode = NOT_YET;
  } finally {
    endLaunchers();
  }
}

async function commitOf(git: Git, revision: string): Promise<string> {
  const commit = await git.maybe([
    'rev-parse',
    '--verify',
    '--quiet',
    '--end-of-options',
    `${revision}^{commit}`,
  ]);
  if (commit) return commit;
  throw new PawlError(
    'bad-request',
    `${revision} is no commit of a repository here. Name one that git knows.`,
  );
}
