/** What part a service plays. A fleet is all the services that share a PostgreSQL store and a Temporal namespace. */

import { hostname } from 'node:os';
import { Member, queueOf } from '../activities/fleet/member.ts';
import { thisBuild } from '../protocol/build.ts';
import { PawlError } from '../protocol/errors.ts';
import type { WorkerOptions } from '../protocol/fleet.ts';
import type { Environment } from '../protocol/home.ts';
import type { FleetQueue } from '../protocol/workflow.ts';
import type { Store } from '../store/store.ts';

/** `taskQueue` is the workflows'. A fleet's `server` answers the API and runs nothing. */
export type Role = { taskQueue: string } & (
  | { kind: 'alone' | 'server'; member?: never }
  | { kind: 'worker'; member: Member }
);

export async function takeRole(
  store: Store,
  env: Environment,
  homeId: string,
  namespaceId: string | undefined,
  worker: WorkerOptions | undefined,
): Promise<Role> {
  if (store.dialect === 'postgres') await bindToTemporal(store, namespaceId ?? `home ${homeId}`);
  // The store is this home's, so no other home's worker may take its runs.
  if (store.dialect === 'sqlite' || !namespaceId) return { kind: 'alone', taskQueue: queueOf(homeId) };

  const taskQueue: FleetQueue = `pawl-fleet-${await store.workers.agreeOn('fleet', homeId)}`;
  if (!worker) return { kind: 'server', taskQueue };
  const { name = hostname(), labels } = worker;
  // Read once: an install changes the file, and not what this process runs.
  const { version } = thisBuild();
  const member = new Member(store, env, { id: homeId, name, labels, version });
  await member.join();
  return { kind: 'worker', taskQueue, member };
}

/** A service would end every live run that its own Temporal does not have. */
function bindToTemporal(store: Store, temporal: string): Promise<void> {
  return store.exclusively('temporal', async ({ workers, runs }) => {
    if ((await workers.agreeOn('temporal', temporal)) === temporal) return;
    const inUse =
      (await runs.liveIds()).length > 0 || (await workers.list()).some(({ state }) => state === 'up');
    if (inUse)
      throw new PawlError(
        'conflict',
        'The database at PAWL_DATABASE_URL has live runs or workers on another Temporal. Set TEMPORAL_ADDRESS and ' +
          'TEMPORAL_NAMESPACE as they have them. If that Temporal is gone for good, see "Losing Temporal" in docs/deploy.md.',
      );
    await workers.agreeOn('temporal', temporal, { replace: true });
  });
}
