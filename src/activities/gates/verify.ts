/** `pawl evidence --verify`: a run's level 1 and 2 gates again, in a new checkout of its checkpoint. It runs outside Temporal. */
import { randomBytes } from 'node:crypto';
import { PawlError } from '../../protocol/errors.ts';
import type { CheckRecord, Verification } from '../../protocol/evidence.ts';
import type { Environment } from '../../protocol/home.ts';
import { oneLine } from '../../protocol/text.ts';
import type { StartedRun } from '../../run/record.ts';
import type { Services } from '../services.ts';
import { type ItemRound, itemRounds } from '../worklist/checks.ts';
import { checkAside, type Round } from './aside.ts';
import { cheapGates } from './gate.ts';

export async function verifyRun(
  services: Services,
  run: StartedRun,
  shellEnv: Environment | undefined,
  signal: AbortSignal,
  name = `verify-${randomBytes(4).toString('hex')}`,
): Promise<Verification> {
  if (!run.position) throw new PawlError('conflict', `${run.id} has no checkpoint to verify.`);
  const { commit, tree } = run.position;
  const rounds = run.items
    ? itemRounds(services, run, shellEnv, { commit, tree })
    : [{ run, gates: cheapGates(await services.store.blobs.plan(run.plan)) }];
  const gates: CheckRecord[] = [];
  const aside = { name, commit, tree, shellEnv, signal };
  for await (const { round, check } of checkAside<Round & Partial<ItemRound>>(services, rounds, aside))
    gates.push(
      round.item ? { ...check, gate: `${check.gate}, for ${oneLine(round.item.label, 60)}` } : check,
    );
  const passed =
    gates.every(({ status }) => status !== 'failed') && gates.some(({ status }) => status === 'passed');
  return { passed, checkpoint: commit, gates };
}
