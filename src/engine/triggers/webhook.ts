/** Turns a signed delivery into an event in the queue. Its text reaches a run only as inputs that are marked as untrusted. */

import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { HookReply } from '../../protocol/loops.ts';
import { maskDeep } from '../../protocol/secrets.ts';
import { cutEnd, oneLine } from '../../protocol/text.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import { type CelEvent, evaluateCel } from '../../spec/cel.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { MAX_INPUT_BYTES, resolveInputs } from '../../spec/inputs.ts';
import type { Inputs, Plan, TriggerPlan } from '../../spec/plan.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import type { EngineContext } from '../context.ts';

const MAX_QUEUED = 100_000;

export interface Hook {
  loop: LoopRecord;
  plan: Plan;
  webhook: NonNullable<TriggerPlan['webhook']>;
}

export async function findHook({ store }: EngineContext, name: string): Promise<Hook> {
  const loop = await store.loops.get(name);
  const plan = loop && (await store.blobs.plan(loop.plan));
  if (loop && plan?.trigger?.webhook) return { loop, plan, webhook: plan.trigger.webhook };
  throw new PawlError('not-found', 'No loop of that name takes webhooks.');
}

/** A sender that knows the old port gets no answer, and Pawl would never hear of it. The next delivery clears the note. */
export async function notePortLost({ store }: EngineContext, lost: number): Promise<void> {
  for (const { name, plan } of await store.loops.list())
    if ((await store.blobs.plan(plan)).trigger?.webhook)
      await store.loops.noteProblem(
        name,
        `Its webhook's URL has changed, since port ${lost} was taken. Set PAWL_LISTEN to keep one port.`,
      );
}

export function secretOf({ workerEnv }: EngineContext, plan: Plan): { secret: string } | { problem: string } {
  const name = plan.trigger?.webhook?.secretEnv ?? '';
  try {
    const secret = { ...workerEnv, ...specEnvironment(plan) }[name];
    if (secret) return { secret };
    return {
      problem: `Its webhook refuses every delivery, since ${name} is not set. Put it in the envFile, or set it and restart the service.`,
    };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

export function checkSignature(
  context: EngineContext,
  { plan }: Hook,
  body: Buffer,
  signature: string,
): void {
  const found = secretOf(context, plan);
  if ('problem' in found)
    throw new PawlError(
      'unavailable',
      'The loop has no secret to check signatures with. `pawl loops` says more.',
    );
  const given = Buffer.from(/^sha256=([0-9a-f]{64})$/i.exec(signature)?.[1] ?? '', 'hex');
  const expected = createHmac('sha256', found.secret).update(body).digest();
  if (given.length !== expected.length || !timingSafeEqual(given, expected))
    throw new PawlError(
      'unauthorized',
      "X-Hub-Signature-256 is not sha256= and the body's HMAC under the loop's secret.",
    );
}

/** Call once the signature is checked. When this returns, the event is on disk. */
export async function receive(
  context: EngineContext,
  hook: Hook,
  bytes: Buffer,
  headers: CelEvent['headers'],
): Promise<HookReply> {
  const { store } = context;
  const { loop, webhook } = hook;
  if (headers['x-github-event'] === 'ping') return { status: 'ignored', reason: 'It is a ping.' };
  const event = { body: parseBody(bytes), headers };
  const wanted = webhook.when === undefined ? undefined : evaluateCel(webhook.when, event);
  // One hook often gets several kinds of event, most of which lack the fields that `when` reads.
  if (wanted && !(wanted.ok && wanted.value === true))
    return {
      status: 'ignored',
      reason: `\`when\` ${wanted.ok ? 'is not true' : `does not fit it: ${wanted.error}`}.`,
    };

  const mask = maskOfRun(context, null, hook.plan);
  let order: RunOrder;
  let key: string | undefined;
  try {
    key = webhook.key === undefined ? undefined : asText(evaluate('key', webhook.key, event));
    const untrusted = { inputs: Object.keys(webhook.inputs), item: false };
    order = {
      trigger: { kind: 'webhook', key: key && oneLine(mask(key), 200) },
      inputs: maskDeep(inputsOf(hook, event), mask),
      untrusted,
      branch: loop.branch,
    };
  } catch (error) {
    // It may quote the delivery.
    const why = mask(messageOf(error));
    await store.loops.noteProblem(loop.name, `The last delivery was refused: ${oneLine(why, 500)}`);
    throw error instanceof PawlError ? new PawlError(error.code, why) : error;
  }
  if ((await store.arrivals.count(loop.name, 'queued')) >= MAX_QUEUED)
    throw new PawlError(
      'unavailable',
      `${MAX_QUEUED} events are queued for this loop. Deliver it again later.`,
    );
  const id = `webhook ${headers['x-github-delivery'] || headers['idempotency-key'] || randomUUID()}`;
  const { runId, fresh } = await store.arrivals.add(loop.name, {
    id,
    key,
    order: await store.blobs.put(order),
  });
  await store.loops.noteProblem(loop.name, null);
  context.dispatch();
  return { status: fresh ? 'queued' : 'duplicate', runId };
}

/** GitHub's default is a form with the JSON in one field. */
function parseBody(bytes: Buffer): unknown {
  const text = new TextDecoder().decode(bytes);
  try {
    return text === ''
      ? {}
      : JSON.parse(text.startsWith('payload=') ? (new URLSearchParams(text).get('payload') ?? '') : text);
  } catch {
    throw new PawlError('bad-request', 'The body is not JSON.');
  }
}

function inputsOf({ plan, webhook }: Hook, event: CelEvent): Inputs {
  const given: Inputs = {};
  for (const [name, expression] of Object.entries(webhook.inputs)) {
    const value = evaluate(`inputs.${name}`, expression, event);
    const input = plan.inputs[name];
    if (value !== null) given[name] = fitted(asText(value));
    else if (input?.type === 'string' && input.default === undefined) given[name] = '';
  }
  const resolved = resolveInputs(plan.inputs, given);
  if (resolved.ok) return resolved.inputs;
  throw new PawlError('bad-request', resolved.errors.join(' '));
}

function evaluate(key: string, expression: string, event: CelEvent): unknown {
  const result = evaluateCel(expression, event);
  if (result.ok) return result.value;
  throw new PawlError(
    'bad-request',
    `trigger.webhook.${key} does not fit this delivery: ${result.error}. Leave such events out with \`when\`.`,
  );
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A long issue is cut, where refusing it would lose the event. */
function fitted(text: string): string {
  let kept = text.replaceAll('\0', '');
  for (
    let most = MAX_INPUT_BYTES - 200;
    Buffer.byteLength(kept) > MAX_INPUT_BYTES;
    most = Math.floor(most * 0.8)
  )
    kept = cutEnd(text.replaceAll('\0', ''), most);
  return kept;
}
