import type { Attempt } from '../attempt/attempt.ts';
import { branchFrom, type Delivered, DeliveryError, type DeliveryOf, push } from './shipment.ts';

export async function deliverPush(
  attempt: Attempt,
  { remote, branch }: Pick<DeliveryOf<'push'>, 'remote' | 'branch'>,
): Promise<Delivered & { branch: string }> {
  const { run, state } = attempt;
  const name = await branchFrom(attempt, 'push.branch', branch, run.pushesAs ?? run.workspace.branch);
  if (await push(attempt, remote, state.position.commit, name))
    return { summary: `pushed to ${remote}/${name}`, branch: name };
  throw new DeliveryError(
    'blocked',
    `${remote}/${name} has commits that this run lacks, and Pawl never forces a push. Use \`merge: { into: ${remote}/${name} }\`, or another branch.`,
  );
}
