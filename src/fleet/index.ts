/**
 * A fleet is all the services that share a PostgreSQL store and a Temporal namespace. Any worker
 * may run a workflow. A run's activities go to one worker, its host, which has its worktree and
 * pushes each checkpoint to the repository's remote, so that another can take over.
 *
 * Only the service imports this folder, and the workflow its own part, workflow.ts. Everything else
 * sees a `Hosting`.
 */
import { hostname } from 'node:os';
import type { Role } from '../activities/role.ts';
import { thisBuild } from '../protocol/build.ts';
import { PawlError } from '../protocol/errors.ts';
import { isAway, type WorkerOptions, workerSchema } from '../protocol/fleet.ts';
import type { Environment, Home } from '../protocol/home.ts';
import { type Hosting, oneMachine } from '../run/hosting.ts';
import type { Store } from '../store/store.ts';
import { workerRole } from './activities.ts';
import { checkOutForPoll, checkOutSpecDir, portableFor, specDirOf } from './portable.ts';
import {
  forgetOnRemote,
  localCopy,
  receivingClone,
  removeFromRemote,
  shareBase,
  shareRef,
} from './remote.ts';
import { Member, Workers } from './workers.ts';
import type { FleetQueue } from './workflow.ts';

export interface Joining {
  home: Home;
  homeId: string;
  store: Store;
  env: Environment;
  /** Absent when the service has a Temporal of its own. */
  namespaceId: string | undefined;
  worker: WorkerOptions | undefined;
}

/** For a service whose store is PostgreSQL. A `server` answers the API and runs nothing. */
export async function joinFleet({ home, homeId, store, env, namespaceId, worker }: Joining): Promise<{
  kind: 'alone' | 'server' | 'worker';
  hosting: Hosting;
  role?: Role;
}> {
  await bindToTemporal(store, namespaceId ?? `home ${homeId}`);
  // With a Temporal of its own it is alone, though its store may hold what a fleet ran.
  const alone: Hosting = {
    ...oneMachine(homeId),
    withCommits: (run, env, wanted) => localCopy(home, env, run, wanted),
    acceptInto: (run, cwd) => receivingClone(run, homeId, env, cwd),
    shareRef,
    dropRefs: removeFromRemote,
    forgetRefs: (run, env) => forgetOnRemote(home, run, env),
    specDir: specDirOf,
    fillSpecDir: checkOutSpecDir,
    pollDirs: (plan, checkout, env) => checkOutForPoll(home, plan, checkout, env),
  };
  if (!namespaceId) return { kind: 'alone', hosting: alone };

  const workers = new Workers(store.db);
  const taskQueue: FleetQueue = `pawl-fleet-${await workers.agreeOn('fleet', homeId)}`;
  const hosting: Hosting = {
    ...alone,
    taskQueue,
    shared: true,
    workers: async () => (await workers.list()).map((each) => workerSchema.parse(each)),
    async checkReady() {
      if ((await workers.list()).every(isAway))
        throw new PawlError('unavailable', 'No worker of the fleet is up. Start one with `pawl worker`.');
    },
    prepare: (plan, use) => portableFor(plan, use, homeId),
    isHere: ({ host }) => !host || (worker !== undefined && host.id === homeId),
    shareBase,
  };
  if (!worker) return { kind: 'server', hosting };

  const { name = hostname(), labels } = worker;
  // Read once: an install changes the file, and not what this process runs.
  const member = new Member(workers, env, { id: homeId, name, labels, version: thisBuild().version });
  await member.join();
  return { kind: 'worker', hosting, role: workerRole(member) };
}

/** A service would end every live run that its own Temporal does not have. */
function bindToTemporal(store: Store, temporal: string): Promise<void> {
  return store.exclusively('temporal', async ({ db, runs }) => {
    const workers = new Workers(db);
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
