/** A push publishes a run's base along with its work. So a run that delivers to a remote starts from what that remote has. */

import { PawlError } from '../../protocol/errors.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import type { Refusal } from '../../protocol/workflow.ts';
import type { RunRecord, StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { renderTemplate } from '../../spec/template.ts';
import { isAncestor } from '../../system/git/changes.ts';
import type { Git } from '../../system/git/git.ts';
import { isUnderRefs } from '../../system/git/refs.ts';
import { type Base, fetchBase, refsOf, remoteBranch, remotesOf } from '../../system/git/remotes.ts';
import { gitOf } from '../../system/git/repository.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import type { Services } from '../services.ts';

const MAX_TITLES = 5;

/** What stands in for `chosen`, if that is the user's own. `leftOut` tells of the commits that it lacks. */
export async function publishedBase(
  git: Git,
  plan: Plan,
  run: RunRecord,
  chosen: Base,
  into: string,
): Promise<{ base: Base; name: string; leftOut?: string } | undefined> {
  const outlet = chosen.fetched ? undefined : await outletOf(git, plan, run);
  if (!outlet) return undefined;
  const { remote, fallback } = outlet;
  const refs = await refsOf(git, remote);
  const local = chosen.branch?.name;
  const names = [local && `refs/heads/${local}`, fallback === 'HEAD' ? fallback : `refs/heads/${fallback}`];
  const ref = (fallback || !local ? names : names.slice(0, 1)).find((name) => name && refs.has(name));
  const base = ref ? await fetchBase(git, remote, ref, into) : undefined;

  if (!local) {
    const isThere =
      [...refs.values()].includes(chosen.commit) ||
      (await isUnderRefs(git, chosen.commit, `refs/remotes/${remote}`)) ||
      (base && (await isAncestor(git, chosen.commit, base.commit)));
    if (isThere) return undefined;
    throw new PawlError(
      'bad-request',
      `${remote} lacks the commit ${chosen.commit} that the run would start from, and its delivery would publish it. Push it, or start from a branch.`,
    );
  }
  if (!base?.branch)
    throw new PawlError(
      'bad-request',
      `${remote} has no branch ${local}, and a run that delivers there starts from the remote's branch. ` +
        `Push it with \`git push ${remote} ${local}\`, or set workspace.base.`,
    );

  const name = `${remote}/${base.branch.name}`;
  const range = `${base.commit}..${chosen.commit}`;
  const count = Number(await git.text(['rev-list', '--count', range]));
  const titles = await git.text(['log', '--no-show-signature', `-${MAX_TITLES}`, '--format=%s', range]);
  const quoted = titles.split('\n').map((title) => `"${oneLine(title, 72)}"`);
  const leftOut = `The run delivers to ${remote}, so it starts from ${name}, without ${plural(count, 'unpushed commit')} of ${local}: ${shortList(quoted, MAX_TITLES)}${count > MAX_TITLES ? ', …' : '.'}`;
  return {
    base: { ...base, branch: { ...base.branch, local } },
    name,
    leftOut: count > 0 ? leftOut : undefined,
  };
}

/** The remote that the work goes to, and the branch to start from if it lacks the user's. */
async function outletOf(git: Git, { deliver }: Plan, run: RunRecord) {
  const pull = deliver.find((each) => each.kind === 'pullRequest');
  if (pull) return { remote: pull.remote, fallback: pull.base && (knownNow(pull.base, run) ?? 'HEAD') };
  for (const each of deliver) {
    if (each.kind === 'push') return { remote: each.remote, fallback: 'HEAD' };
    const into = each.kind === 'merge' && each.into && knownNow(each.into, run);
    const far = into && remoteBranch(await remotesOf(git), into);
    if (far) return { remote: far.remote, fallback: far.name };
  }
  return undefined;
}

/** Undefined for a template that reads what only a later step, or an item, has. */
function knownNow(template: string, { inputs, item }: RunRecord): string | undefined {
  const later =
    item === undefined
      ? /\{[{%].*\b(steps|turn|lastSuccess|item)\b/s
      : /\{[{%].*\b(steps|turn|lastSuccess)\b/s;
  return later.test(template) ? undefined : renderTemplate(template, { inputs, item, turn: 0 }).trim();
}

/** Asked before the work is paid for. A remote that is away may be back by the time that it is done. */
export async function baseRefusal(
  services: Services,
  run: StartedRun,
  plan: Plan,
): Promise<Refusal | undefined> {
  const pull = plan.deliver.find((each) => each.kind === 'pullRequest');
  if (!pull) return undefined;
  const { baseBranch } = run.workspace;
  const name = pull.base === undefined ? baseBranch?.name : knownNow(pull.base, run);
  if (!name || (baseBranch?.name === name && baseBranch.remote === pull.remote)) return undefined;
  const ref = `refs/heads/${name}`;
  const git = gitOf(run.workspace, baseEnvironment(services, run));
  const refs = await refsOf(git, pull.remote, ref).catch((error) => {
    if (!(error instanceof PawlError)) throw error;
  });
  if (!refs || refs.has(ref)) return undefined;
  return {
    state: 'blocked',
    reason: `${pull.remote} has no branch ${oneLine(name, 200)} for the pull request to go into. Push it, or correct pullRequest.base. No agent ran.`,
  };
}
