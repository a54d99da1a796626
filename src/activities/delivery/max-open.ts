/** `pullRequest.maxOpen`. It is asked before the work, so that none is paid for that could not be delivered, and again after. */

import { type Forge, ForgeError } from '../../forges/forge.ts';
import { forgeOf } from '../../forges/index.ts';
import { digestOf } from '../../protocol/digest.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import type { Refusal, RunOrder } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { resolveInputs } from '../../spec/inputs.ts';
import type { Plan } from '../../spec/plan.ts';
import { repoSource } from '../../spec/repo-source.ts';
import { bareGit, cloneIn, findRepository } from '../../system/git/repository.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import type { Services } from '../services.ts';
import type { DeliveryOf } from './shipment.ts';

/** How a loop knows its own pull requests, on any machine. */
export function markOf(loop: string): string {
  return `<!-- pawl-loop: ${digestOf(loop).slice(-16)} -->`;
}

/** Links to the loop's open pull requests. */
async function openOf(forge: Forge, loop: string): Promise<string[]> {
  return (await forge.listOpen()).filter(({ body }) => body.includes(markOf(loop))).map(({ url }) => url);
}

export async function whyFull(
  forge: Forge,
  loop: string,
  { maxOpen }: DeliveryOf<'pullRequest'>,
): Promise<string | undefined> {
  if (maxOpen === undefined) return undefined;
  const open = await openOf(forge, loop);
  if (open.length < maxOpen) return undefined;
  return `The loop has ${plural(open.length, 'open pull request')} (pullRequest.maxOpen): ${shortList(open)}.`;
}

export async function pullRequestRefusal(
  services: Services,
  run: StartedRun,
  plan: Plan,
): Promise<Refusal | undefined> {
  const delivery = plan.deliver.find((each) => each.kind === 'pullRequest');
  if (!delivery || plan.forEach?.separate) return undefined;
  const env = { ...baseEnvironment(services, run), ...specEnvironment(plan) };
  try {
    const forge = await forgeOf(bareGit(run.workspace.gitDir, env), delivery, env);
    const obstacle = await forge.whyCannotOpen();
    if (obstacle) return { state: 'blocked', reason: obstacle };
    const full = await whyFull(forge, run.loop, delivery);
    return full ? { state: 'no-op', reason: `${full} No agent ran.` } : undefined;
  } catch (error) {
    if (!(error instanceof ForgeError)) throw error;
    // The forge may well be back by the time that the work is done.
    return error.kind === 'blocked' ? { state: 'blocked', reason: oneLine(error.message, 600) } : undefined;
  }
}

/** For an event that has no run yet. It rejects only where waiting helps: any other fault is for the run to meet and report. */
export async function openPullRequests(services: Services, plan: Plan, order: RunOrder): Promise<string[]> {
  const delivery = plan.deliver.find((each) => each.kind === 'pullRequest');
  try {
    const resolved = resolveInputs(plan.inputs, order.inputs ?? {});
    const source = repoSource(plan, resolved.ok ? resolved.inputs : {}, order.item);
    if (!delivery || source.kind === 'none') return [];
    const env = { ...baseEnvironment(services, `events of ${plan.name}`), ...specEnvironment(plan) };
    const { gitDir } = await (source.kind === 'url'
      ? cloneIn(services.home, source.url, env)
      : findRepository(source.path, env));
    const forge = await forgeOf(bareGit(gitDir, env), delivery, env);
    return await openOf(forge, plan.name);
  } catch (error) {
    // In a fleet, another worker may have the token that this one lacks.
    if (
      error instanceof ForgeError &&
      (services.hosting.shared || error.kind === 'transient' || error.kind === 'usage-limit')
    )
      throw new Error(maskOfRun(services, null, plan)(error.message));
    return [];
  }
}
