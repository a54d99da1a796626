/** A run that signs delivers no unsigned commit, though it stores one rather than lose work. */
import type { Result } from '../../protocol/workflow.ts';
import { commitStrictly, SigningFailed, signHistory } from '../../system/git/commits.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import type { StepScope } from '../attempt/scope.ts';
import { DeliveryError } from './shipment.ts';

/** Signs the checkpoints that could not be signed when they were made. Returns a result only if there were any. */
export async function signLate({ run, state, workspace, journal }: StepScope): Promise<Result | undefined> {
  const { base, identity } = run.workspace;
  if (!identity.signing || run.deliveries.some(({ status }) => status === 'done')) return undefined;
  const checked = state.position.commit;
  const published = [base, run.pushed?.commit ?? [], state.ground?.head ?? []].flat();
  const commit = await signHistory(workspace.worktree.repo, published, checked, identity).catch(block);
  if (commit === checked) return undefined;
  const ref = await workspace.keep(checked);
  const position = { ...state.position, commit };
  await workspace.enter(position, 'gates', checked);
  journal.write((tx) => reportCheckpoint(tx, position));
  journal.notice(
    'info',
    `Some checkpoints were unsigned, so signed copies are delivered. The originals are under ${ref}.`,
  );
  return { kind: 'signed', position };
}

/** A commit that a delivery makes itself. */
export function commitToDeliver(
  { run, workspace }: StepScope,
  tree: string,
  parents: string[],
  message: string,
): Promise<string> {
  return commitStrictly(workspace.worktree.repo, tree, parents, message, run.workspace.identity).catch(block);
}

function block(error: unknown): never {
  if (!(error instanceof SigningFailed)) throw error;
  throw new DeliveryError(
    'blocked',
    `Git can no longer sign commits without asking. Unlock your key, or turn commit.gpgSign off, then rerun.\n${error.message}`,
  );
}
