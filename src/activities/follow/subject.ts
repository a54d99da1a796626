/** A pull request with all that following it takes: its run, its plan, and the environment that reaches its forge. */

import { rmSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { type Forge, ForgeError, type PullRequest } from '../../forges/forge.ts';
import { forgeAt } from '../../forges/index.ts';
import type { Environment } from '../../protocol/home.ts';
import type { FinalState } from '../../protocol/outcomes.ts';
import type { Mask } from '../../protocol/secrets.ts';
import type { PullRecord } from '../../run/pull-request.ts';
import { isStarted, type RunRecord, type StartedRun } from '../../run/record.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { followOf, type Plan } from '../../spec/plan.ts';
import { readJson, writeJson } from '../../system/files.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import type { StepScope } from '../attempt/scope.ts';
import type { Services } from '../services.ts';

/** A shell's environment is on disk only while its pull request is followed. To learn a fate, this process may still have it. */
const shells = new LRUCache<string, Environment>({ max: 1000 });

export class Subject {
  private masking?: Mask;

  private constructor(
    readonly services: Services,
    public pull: PullRecord,
    /** The one that last delivered to it. */
    readonly run: StartedRun,
    readonly plan: Plan,
    /** That of the shell that started the run, if one did. */
    readonly shell: Environment | undefined,
  ) {}

  static async of(services: Services, pull: PullRecord, env?: Environment): Promise<Subject> {
    const { store, home } = services;
    const run = await store.runs.get(pull.latest);
    if (!run || !isStarted(run)) throw new Error(`The store has no run ${pull.latest}.`);
    const shell = readJson<Environment>(home.environmentFile(pull.id)) ?? shells.get(pull.id);
    if (shell) shells.set(pull.id, shell);
    return new Subject(services, pull, run, await store.blobs.plan(run.plan), env ?? shell);
  }

  async change(change: (pull: PullRecord) => Partial<PullRecord>): Promise<void> {
    this.pull = await this.services.store.changePull(this.pull.id, change);
  }

  mask(text: string): string {
    this.masking ??= maskOfRun(this.services, this.run, this.plan, this.shell);
    return this.masking(text);
  }

  /** The envFile is read anew each time, so a token that is replaced there counts at once. */
  get env(): Environment {
    return { ...baseEnvironment(this.services, this.run, this.shell), ...specEnvironment(this.plan) };
  }

  forge(): Promise<Forge> {
    return forgeAt(this.pull.address, this.env);
  }

  dropShell(): void {
    rmSync(this.services.home.runDir(this.pull.id), { recursive: true, force: true });
    if (this.pull.state !== 'open') shells.delete(this.pull.id);
  }
}

/** Call at each delivery to a pull request. Its workflow starts when the run ends. */
export async function track(
  { services, run, plan }: StepScope,
  { address }: Forge,
  { url, number, branch }: PullRequest,
): Promise<void> {
  const { store, home } = services;
  const now = Date.now();
  const known = (await store.pulls.onBranch(branch)).find((pull) => pull.url === url);
  const follows = followOf(plan) !== undefined;
  const id = known?.id ?? `${run.id}-pull-request`;
  const shell = readJson<Environment>(home.environmentFile(run.id));
  if (shell) shells.set(id, shell);
  const following = follows ? { since: now, rounds: known?.rounds.length ?? 0 } : undefined;
  const asSpecified = {
    followable: follows,
    following,
    watched: true,
    status: follows ? 'Waiting for its first look' : 'Not followed',
  };
  // A corrected spec may have gained `follow`, or lost it.
  if (known)
    return void (await store.changePull(id, (pull) => ({
      latest: run.id,
      ...(pull.followable !== follows && asSpecified),
    })));
  await store.pulls.save({
    ...{ id, url, number, branch, address },
    ...{
      runId: run.id,
      latest: run.id,
      loop: run.loop,
      parent: run.parent,
      repository: run.workspace.repository,
    },
    state: 'open',
    ...asSpecified,
    openedAt: now,
    rounds: [],
    handled: [],
    outbox: [],
  });
}

/** Call as a run ends, while its environment is still there. */
export async function handOver({ store, home }: Services, run: RunRecord, state: FinalState): Promise<void> {
  const pull = await store.pulls.of(run);
  // A round has only a copy, and a person may have given a newer one meanwhile.
  if (!pull?.following || pull.latest !== run.id || pull.rounds.some(({ runId }) => runId === run.id)) return;
  if (state === 'cancelled' && pull.runId === run.id)
    return void (await store.changePull(pull.id, () => ({
      following: undefined,
      status: 'Not followed, since its run was cancelled',
    })));
  const shell = readJson<Environment>(home.environmentFile(run.id));
  if (shell) writeJson(home.environmentFile(pull.id), shell);
}

/** Whether trying again cannot help. */
export function isRefusal(error: unknown): error is ForgeError {
  return error instanceof ForgeError && (error.kind === 'broken' || error.kind === 'blocked');
}
