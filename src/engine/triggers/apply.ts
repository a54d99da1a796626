/** Registers loops. Everything is checked before anything changes, and applying the same files again changes nothing. */
import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type * as z from 'zod';
import { PawlError } from '../../protocol/errors.ts';
import type { Applied, applyRequestSchema } from '../../protocol/loops.ts';
import { type Plan, wantsSandbox } from '../../spec/plan.ts';
import { triggerPhrases } from '../../spec/schedule/trigger-words.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { isSandboxOff } from '../../system/sandbox/bubblewrap.ts';
import type { EngineContext } from '../context.ts';
import { changeLoop, unregister } from './loops.ts';
import { pauseOf, syncSchedules } from './schedules.ts';
import { type Candidate, isFolder, readSpecs, refusal } from './specs.ts';
import { secretOf } from './webhook.ts';

export async function applyLoops(
  context: EngineContext,
  { paths, cwd, searchPath, prune, dryRun }: z.output<typeof applyRequestSchema>,
): Promise<Applied> {
  const { store } = context;
  const { candidates, warnings } = await readSpecs(paths, cwd, context);
  const registered = await store.loops.list();
  const others = registered.filter(({ name }) => !candidates.some(({ plan }) => plan.name === name));
  const folders = paths
    .map((path) => resolve(cwd, path))
    .map((path) => (isFolder(path) ? path : dirname(path)));
  const renamed = (spec: string) => candidates.some(({ plan }) => plan.specPath === spec);
  const stale = others.filter(
    ({ spec }) => renamed(spec) || (folders.includes(dirname(spec)) && !existsSync(spec)),
  );
  if (candidates.length + stale.length === 0)
    throw new PawlError(
      'bad-request',
      `There is no .yaml file in ${paths.join(', ')}. \`pawl init\` writes one.`,
    );

  const follows = new Map([
    ...others
      .filter((loop) => !(prune && stale.includes(loop)))
      .map(({ name, after }) => [name, after] as const),
    ...candidates.map(({ plan }) => [plan.name, plan.trigger?.after?.loop] as const),
  ]);
  const errors = candidates.flatMap(
    ({ plan }) => nameTaken(plan, registered, renamed) ?? cycleFrom(plan, follows) ?? [],
  );
  if (errors.length > 0) throw refusal(errors);
  warnings.push(...candidates.flatMap(({ plan }) => warningsFor(context, plan, follows)));

  const loops: Applied['loops'] = [];
  for (const candidate of candidates)
    loops.push(
      await register(
        context,
        { ...candidate, searchPath: searchPath?.split(delimiter).filter(isAbsolute).join(delimiter) },
        registered.find(({ name }) => name === candidate.plan.name),
        dryRun,
      ),
    );
  for (const { name, spec } of stale) {
    if (!prune)
      warnings.push(`${name} is still registered, but ${spec} no longer holds it. --prune removes it.`);
    else
      loops.push({
        name,
        spec,
        action: 'removed',
        changes: [],
        triggers: [],
        paused: false,
        needsSandbox: false,
      });
    if (prune && !dryRun) await unregister(context, name);
  }
  context.dispatch();
  return { dryRun, loops, warnings };
}

async function register(
  context: EngineContext,
  { plan, ...source }: Candidate & Pick<LoopRecord, 'searchPath'>,
  before: LoopRecord | undefined,
  dryRun: boolean,
): Promise<Applied['loops'][number]> {
  const { store } = context;
  const { name, specPath: spec } = plan;
  const searchPath = source.searchPath ?? before?.searchPath;
  const changes = before
    ? differences(
        {
          ...(await store.blobs.plan(before.plan)),
          branch: before.branch,
          PATH: before.searchPath ?? searchPath,
        },
        { ...plan, branch: source.branch, PATH: searchPath },
      )
    : [];
  let paused = before ? await pauseOf(context, before) : null;
  if (!dryRun) {
    const applied = {
      name,
      spec,
      ...source,
      searchPath,
      plan: await store.blobs.put(plan),
      after: plan.trigger?.after?.loop,
    };
    const loop = await changeLoop(context, name, async ({ loops }) => {
      const now = await loops.get(name);
      // It may have been paused or resumed since it was read.
      if (now && (now.paused !== before?.paused || now.resumedAt !== before.resumedAt)) paused = now.paused;
      const seen = { seenAt: now?.seenAt ?? Date.now(), absences: now?.absences, polled: now?.polled };
      const changed = { ...applied, ...seen, paused, resumedAt: now?.resumedAt ?? Date.now() };
      await loops.save(changed);
      return changed;
    });
    if (changes.length > 0) await store.loops.noteProblem(name, null);
    await syncSchedules(context, loop, plan);
  }
  const action = !before ? 'created' : changes.length > 0 ? 'changed' : 'unchanged';
  const needsSandbox = wantsSandbox(plan) && (context.hosting.shared || !isSandboxOff(context.workerEnv));
  return {
    name,
    spec,
    action,
    changes,
    triggers: triggerPhrases(plan.trigger),
    paused: paused !== null,
    needsSandbox,
  };
}

/** By the names that a spec has for them. */
function differences(before: object, after: object): string[] {
  const names: Record<string, string> = {
    gates: [before, after].some((plan) => (plan as Partial<Plan>).gates?.some(({ until }) => until))
      ? 'verification or until'
      : 'verification',
    specPath: 'file',
    heldOut: 'verification',
    steps: 'agent or steps',
  };
  const [old, now] = [before, after].map((value) => JSON.parse(JSON.stringify(value)));
  const keys = Object.keys({ ...old, ...now }).filter((key) => !isDeepStrictEqual(old[key], now[key]));
  return [...new Set(keys.map((key) => names[key] ?? key))];
}

/** A spec that has moved keeps its loop. One in another place must not silently replace it. */
function nameTaken(
  { name, specPath }: Plan,
  registered: LoopRecord[],
  renamed: (spec: string) => boolean,
): string | undefined {
  const { spec = specPath } = registered.find((loop) => loop.name === name) ?? {};
  if (spec === specPath || !existsSync(spec) || renamed(spec)) return undefined;
  return `${specPath}: the name ${name} is taken by ${spec}. Give this loop another \`name\`, or run \`pawl loops remove ${name}\`.`;
}

function cycleFrom({ name, specPath }: Plan, follows: Map<string, string | undefined>): string | undefined {
  const chain = [name];
  for (let next = follows.get(name); next !== undefined; next = follows.get(next)) {
    if (next === name)
      return `${specPath}: these loops would start each other for ever: ${[...chain, name].join(' runs after ')}. Remove one \`after\`.`;
    if (chain.includes(next)) return undefined;
    chain.push(next);
  }
  return undefined;
}

function warningsFor(context: EngineContext, plan: Plan, follows: Map<string, unknown>): string[] {
  const { after, webhook } = plan.trigger ?? {};
  const secret = webhook && secretOf(context, plan);
  return [
    after &&
      !follows.has(after.loop) &&
      `${plan.name} runs after ${after.loop}, which is not registered. Only runs of that name that are started by hand will start it.`,
    secret && 'problem' in secret && `${plan.name}: ${secret.problem}`,
  ].filter((warning) => typeof warning === 'string');
}
