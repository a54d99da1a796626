/** Runs a loop's `poll` command, and queues each item whose key is new. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { forgeVariables } from '../../forges/variables.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { type Mask, maskDeep } from '../../protocol/secrets.ts';
import { oneLine } from '../../protocol/text.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import type { Item } from '../../spec/dependencies.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { resolveInputs } from '../../spec/inputs.ts';
import { parseItems } from '../../spec/items.ts';
import type { Plan } from '../../spec/plan.ts';
import { repoSource } from '../../spec/repo-source.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { bareGit, cloneIn, findRepository } from '../../system/git/repository.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import { exec, shell } from '../../system/supervisor.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import { type Call, ownerOf, type Services } from '../services.ts';

const TIMEOUT_MS = 5 * 60_000;

export async function pollLoop(
  services: Services,
  call: Call,
  name: string,
): Promise<{ items: number; fresh: number }> {
  const { store, engine } = services;
  const loop = await store.loops.get(name);
  if (!loop) return { items: 0, fresh: 0 };
  const why = await engine.admitPoll(call, loop);
  if (why) throw new PawlError('forbidden', `This workflow polls nothing, since ${why}.`);
  const plan = await store.blobs.plan(loop.plan);
  const mask = maskOfRun(services, null, plan);
  let items: (Item & { key: string })[];
  try {
    items = await readItems(services, call, loop, plan, mask);
  } catch (error) {
    call.signal.throwIfAborted();
    const problem = `The last poll failed: ${oneLine(mask(messageOf(error)), 600)}`;
    await store.loops.noteProblem(name, problem);
    throw new PawlError('bad-request', problem);
  }

  let fresh = 0;
  for (const { key, value, label } of items) {
    // Unmasked, since two keys may have one mask. Only its digest is stored.
    const id = `poll ${key}`;
    if (await store.arrivals.has(name, id)) continue;
    const trigger = {
      kind: 'poll' as const,
      key: oneLine(mask(plan.trigger?.poll?.key === undefined ? label : key), 200),
    };
    const order: RunOrder = {
      trigger,
      item: maskDeep(value, mask),
      untrusted: { inputs: [], item: true },
      branch: loop.branch,
    };
    if ((await store.arrivals.add(name, { id, order: await store.blobs.put(order) })).fresh) fresh++;
  }
  await store.loops.noteProblem(name, null);
  const found = { items: items.length, fresh };
  await engine.notePolled(name, found);
  engine.dispatch();
  return found;
}

/** That of the loop's runs. Undefined if there is none, or each item names its own. */
async function repositoryOf({ home }: Services, plan: Plan, env: Environment) {
  try {
    const resolved = resolveInputs(plan.inputs, {});
    const source = repoSource(plan, resolved.ok ? resolved.inputs : {});
    if (source.kind === 'none') return undefined;
    const found = source.kind === 'url' ? cloneIn(home, source.url, env) : findRepository(source.path, env);
    return bareGit((await found).gitDir, env);
  } catch {
    return undefined;
  }
}

async function readItems(
  services: Services,
  { runId, signal }: Call,
  loop: LoopRecord,
  plan: Plan,
  mask: Mask,
) {
  const poll = plan.trigger?.poll;
  if (!poll) return [];
  const base = baseEnvironment(services, { id: runId, searchPath: loop.searchPath });
  const { checkout, specDir } = await services.hosting.pollDirs(plan, loop.checkout ?? null, base);
  const env = { ...base, ...specEnvironment(plan), PAWL_SPEC_DIR: specDir };
  const cwd =
    [checkout && join(checkout, plan.workspace.dir), specDir].find((dir) => dir && existsSync(dir)) ??
    services.home.path;
  const ofForge = await forgeVariables(await repositoryOf(services, plan, base), plan, env);
  const { stdout, problem } = await exec(
    ownerOf(services.home, runId),
    { argv: shell(poll.run), cwd, env: { ...env, ...ofForge } },
    { timeoutMs: TIMEOUT_MS, signal },
  );
  if (problem) throw new Error(`its command ${problem}`);
  const parsed = parseItems(stdout.toString(), 'poll.json');
  // The reason quotes a piece of the text, in which no mask would know a secret.
  if (!parsed.ok) {
    const masked = parseItems(mask(stdout.toString()), 'poll.json');
    throw new Error((masked.ok ? parsed : masked).reason);
  }
  return parsed.items.map((item, index) => {
    const key =
      poll.key === undefined ? item.value : (item.value as Record<string, unknown> | null)?.[poll.key];
    if (key === undefined || key === null)
      throw new Error(`item ${index + 1} has no field ${poll.key}. Correct trigger.poll.key.`);
    if (typeof key === 'number' && Math.abs(key) > Number.MAX_SAFE_INTEGER)
      throw new Error(
        `the key of item ${index + 1} is too large a number to tell from the next. Print it as a string.`,
      );
    return { ...item, key: typeof key === 'object' ? JSON.stringify(key) : String(key) };
  });
}
