/** Puts a run's receipt together from its stored steps. */

import { isUtf8 } from 'node:buffer';
import { acceptors } from '../protocol/confirmation-words.ts';
import { PawlError } from '../protocol/errors.ts';
import type { CheckRecord, Evidence } from '../protocol/evidence.ts';
import type { Environment } from '../protocol/home.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { cutEnd, plural, shortList } from '../protocol/text.ts';
import { isStarted, type RunRecord } from '../run/record.ts';
import type { Plan } from '../spec/plan.ts';
import { isHidden } from '../spec/prompts/evidence.ts';
import { StoredFiles } from '../store/blobs.ts';
import { checkRecord } from '../store/checks.ts';
import { gateOf } from '../store/steps.ts';
import { filesBetween } from './changes.ts';
import type { EngineContext } from './context.ts';
import { approvalOf, confirmationOf, findRunHere, wholeViewOf } from './runs.ts';
import { turnsOf } from './turns.ts';

const MAX_FILE_CHARS = 20_000;

export async function evidenceOf(context: EngineContext, ref: string): Promise<Evidence> {
  const { store } = context;
  const run = await findRunHere(context, ref);
  const plan = await store.blobs.plan(run.plan);
  const steps = await store.steps.since(run.id, 0);

  const checks = new Map<number, CheckRecord>();
  for (const step of steps) {
    const { state, evidence, lease } = step;
    const gate = plan.gates[gateOf(step)?.index ?? -1];
    if (!gate || !evidence) continue;
    checks.set(
      lease,
      checkRecord(
        gate,
        state.position.commit,
        evidence,
        await store.events.receipts(run.id, evidence.executions),
      ),
    );
  }

  const turns: Evidence['turns'] = [];
  for (const { turn, steps: own, from, end, changed, rolledBack } of turnsOf(run, steps))
    turns.push({
      turn,
      checkpoint: end.commit,
      rolledBack,
      files: (changed && (await filesBetween(context, run, from.commit, end.commit))) || [],
      restored: own.flatMap((step) => step.restored ?? []),
      gates: own.flatMap(({ lease }) => checks.get(lease) ?? []),
      confirmation: own
        .flatMap(({ confirmation }) => (confirmation ? confirmationOf(confirmation) : []))
        .at(-1),
    });

  const gates = gatesOf(plan, run, turns, checks);
  // Under `knownFailures` a gate can pass with all that was red still red.
  const noGreener = (name: string) => {
    const { lease } = run.gates.find((gate) => gate.name === name) ?? {};
    const { stillRed, fixed } = steps.find((step) => step.lease === lease)?.evidence ?? {};
    return stillRed !== undefined && !fixed;
  };
  const approvals = (await store.approvals.ofRun(run.id)).map(approvalOf);
  return {
    v: 1,
    run: await wholeViewOf(context, run),
    ...conclude(run, gates, noGreener),
    confinedBy: run.confinedBy,
    gates,
    turns,
    items: run.items
      ? (await store.items.of(run.id)).map(({ label, mends, heldBack, state = null, runId = null }) => ({
          heldBack,
          label: mends ? `${label} (given back)` : label,
          state,
          runId,
        }))
      : undefined,
    approvals,
    runFiles: await runFilesOf(context, run),
  };
}

export async function verifiedEvidenceOf(
  context: EngineContext,
  ref: string,
  env: Environment | undefined,
  signal: AbortSignal,
) {
  const run = await findRunHere(context, ref);
  if (!isFinal(run.state))
    throw new PawlError('conflict', `${run.id} is still ${run.state}. Verify it once it has ended.`);
  if (!isStarted(run)) throw new PawlError('conflict', `${run.id} has no checkpoint to verify.`);
  if ((await context.store.blobs.plan(run.plan)).forEach?.separate)
    throw new PawlError(
      'bad-request',
      `The items of ${run.id} are separate, and have no end result in common. Verify one of the runs in \`pawl list --parent ${run.id}\`.`,
    );
  const verification = await context.verify(run, env, signal);
  return { ...(await evidenceOf(context, run.id)), verification } satisfies Evidence;
}

function gatesOf(
  plan: Plan,
  run: RunRecord,
  turns: Evidence['turns'],
  checks: Map<number, CheckRecord>,
): Evidence['gates'] {
  return plan.gates.map((gate, index) => ({
    name: gate.name,
    level: gate.level,
    kind: gate.kind,
    hidden: isHidden(gate),
    baseline: turns[0]?.gates.find((check) => check.gate === gate.name) ?? null,
    final: checks.get(run.gates[index]?.lease ?? -1) ?? null,
  }));
}

function conclude(
  { state, items, reason, confirmation }: RunRecord,
  gates: Evidence['gates'],
  noGreener: (gate: string) => boolean,
): Pick<Evidence, 'restsOn' | 'conclusion'> {
  if (state !== 'success') {
    const conclusion = state === 'no-op' ? reason : `The run is ${state}, and claims no success.`;
    return { restsOn: null, conclusion };
  }
  if (confirmation?.status === 'accepted') {
    const { doubts } = confirmation;
    return {
      restsOn: doubts.every(({ acceptedBy }) => acceptedBy?.kind === 'person') ? 'person' : 'model',
      conclusion: `Success rests on an opinion. The gates pass, but with ${plural(doubts.length, 'doubt')}, which ${acceptors(doubts)} accepted.`,
    };
  }
  if (items)
    return {
      restsOn: 'items',
      conclusion:
        "Success rests on each item's own gates. Unless the items are separate, those of levels 1 and 2 also pass on the end result. `pawl evidence` shows them for an item's run.",
    };
  const passed = gates.filter(({ final }) => final?.status === 'passed');
  const names = (some: typeof gates) => shortList(some.map(({ name }) => name));
  // That something changed says nothing of whether the change is right, a tick is the agent's own word,
  // a judge that scored the base gave an opinion, and a gate that was skipped was not red.
  const turned = passed.filter(
    ({ name, kind, baseline }) =>
      !['diff', 'checklist', 'judge'].includes(kind) && baseline?.status === 'failed' && !noGreener(name),
  );
  const awaited = passed.filter(({ level }) => level === 3);
  if (turned.length + awaited.length > 0) {
    const flaky = passed.filter(({ final }) => final?.flaky);
    const sentences = [
      turned.length > 0 &&
        `Success rests on checks that failed before the work and pass now: ${names(turned)}.`,
      awaited.length > 0 &&
        `${turned.length > 0 ? 'It also rests' : 'Success rests'} on checks that run only after the work: ${names(awaited)}.`,
      flaky.length > 0 && `Flaky, having both passed and failed on these same files: ${names(flaky)}.`,
    ];
    return { restsOn: 'checks', conclusion: sentences.filter(Boolean).join(' ') };
  }
  if (passed.some(({ level }) => level === 5))
    return {
      restsOn: 'person',
      conclusion: "Success rests on a person's approval. No check went from red to green.",
    };
  if (passed.some(({ level }) => level === 4))
    return {
      restsOn: 'model',
      conclusion: "Success rests only on a model's opinion. No check went from red to green.",
    };
  return {
    restsOn: 'unchanged-checks',
    conclusion:
      'No check went from red to green, so the gates show that nothing broke, and not that the goal was met.',
  };
}

async function runFilesOf(
  { store }: EngineContext,
  { position }: RunRecord,
): Promise<Record<string, string>> {
  const files: [string, string][] = [];
  for await (const [path, bytes] of await StoredFiles.open(store.blobs, position?.files)) {
    if (isUtf8(bytes)) files.push([path, cutEnd(bytes.toString(), MAX_FILE_CHARS)]);
  }
  return Object.fromEntries(files);
}
