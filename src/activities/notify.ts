/** Tells people of endings and questions. A notification that fails is a warning, and changes nothing else. */

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { digestOf } from '../protocol/digest.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { cutEnd, oneLine } from '../protocol/text.ts';
import type { ApprovalRecord, RunRecord } from '../run/record.ts';
import { specEnvironment } from '../spec/environment.ts';
import type { NotifyPlan, Plan } from '../spec/plan.ts';
import { fetchWith } from '../system/outgoing.ts';
import { maskOfRun } from '../system/run-secrets.ts';
import { exec, shell } from '../system/supervisor.ts';
import { baseEnvironment } from './attempt/environment.ts';
import type { StepScope } from './attempt/scope.ts';
import { ownerOf, type Services } from './services.ts';

const WEBHOOK_TIMEOUT_MS = 10_000;
const COMMAND_TIMEOUT_MS = 30_000;
const RETRY_MS = 1000;
const MAX_TEXT_CHARS = 3000;

interface News {
  on: NotifyPlan['on'][number];
  text: string;
  /** Tells it from the run's other news of that kind. It is the same when a crash makes Pawl send it again. */
  occasion?: string;
  /** For a run that has ended, and no longer has its shell's environment. */
  shell?: Environment;
}

/** Records the question, and tells whoever listens to this run or to its parents. */
export async function askPerson(
  { services, run, plan, journal, state, mask }: StepScope,
  asked: Pick<ApprovalRecord, 'id' | 'kind' | 'sessionId' | 'subject' | 'summary'> & { checkpoint?: string },
  timeoutMs: number,
): Promise<ApprovalRecord> {
  const { store } = services;
  const approval = {
    ...asked,
    summary: cutEnd(mask(asked.summary), 8000),
    checkpoint: asked.checkpoint ?? state.position.commit,
    requestedAt: Date.now(),
    expiresAt: Date.now() + timeoutMs,
    decision: null,
  };
  journal.write({ kind: 'asked', approval });
  await journal.flush();
  // A gate that is tried again asks the same question, under a new id. A step may ask another about the same checkpoint.
  const [occasion, question] =
    approval.kind === 'gate' && state.next.kind !== 'step'
      ? [`step ${state.serial}`, `${run.id} --checkpoint ${approval.checkpoint.slice(0, 10)}`]
      : [approval.id, `${run.id} --id ${approval.id}`];
  const text = `${approval.summary}\nAnswer with \`pawl approve ${question}\` or \`pawl reject ${question} -m TEXT\`.`;
  let listener = plan;
  for (let id = run.parent; id !== null; ) {
    const parent = await store.change(id, (tx) => {
      tx.emit('loop.notice', { level: 'warning', message: `A child run waits for approval: ${text}` });
      return tx.run;
    });
    if (!listener.notify.some(({ on }) => on.includes('approval')))
      listener = await store.blobs.plan(parent.plan);
    id = parent.parent;
  }
  for (const warning of await notify(services, run, listener, { on: 'approval', text, occasion }))
    journal.notice('warning', warning);
  return approval;
}

/** Gives a warning for each that failed. */
export async function notify(services: Services, run: RunRecord, plan: Plan, news: News): Promise<string[]> {
  const send = async ({ webhookEnv, run: command }: NotifyPlan, index: number) => {
    const notificationId = digestOf(
      JSON.stringify([run.id, run.execution, news.on, news.occasion, index]),
    ).slice(-32);
    const env = { ...baseEnvironment(services, run, news.shell), ...specEnvironment(plan) };
    const mask = maskOfRun(services, run, plan, news.shell);
    const headline = `${run.loop}: ${news.on === 'approval' ? 'waiting for approval' : news.on} (${run.id})`;
    const links = run.deliveries.flatMap(({ url }) => url ?? []);
    const text = cutEnd(mask([headline, news.text, ...links].join('\n')), MAX_TEXT_CHARS);
    if (webhookEnv !== undefined) return post(env, webhookEnv, text, notificationId);
    const variables = {
      PAWL_RUN_ID: run.id,
      PAWL_LOOP: run.loop,
      PAWL_STATE: news.on,
      PAWL_NOTIFICATION_ID: notificationId,
      PAWL_MESSAGE: text.replaceAll('\0', ''),
      PAWL_SPEC_DIR: services.hosting.specDir(services.home.runDir(run.id), plan),
    };
    const launch = {
      argv: shell(command ?? ''),
      cwd:
        [run.workspace?.checkout, variables.PAWL_SPEC_DIR].find((dir) => dir && existsSync(dir)) ??
        services.home.path,
      env: { ...env, ...variables },
      input: `${JSON.stringify({ id: run.id, loop: run.loop, state: news.on, text, notificationId })}\n`,
    };
    const { problem } = await exec(ownerOf(services.home, run.id), launch, { timeoutMs: COMMAND_TIMEOUT_MS });
    if (problem) throw new Error(`Its command ${mask(problem)}`);
  };
  const results = await Promise.allSettled(plan.notify.filter(({ on }) => on.includes(news.on)).map(send));
  return results.flatMap((result) =>
    result.status === 'rejected'
      ? `A notification was not sent. ${oneLine(messageOf(result.reason), 500)}`
      : [],
  );
}

/** The URL is a secret, so no error names it. */
async function post(
  env: Environment,
  variable: string,
  text: string,
  id: string,
  again = true,
): Promise<void> {
  const url = env[variable] ?? '';
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error(`${variable} holds no URL. Set it in the environment or in the envFile.`);
  // Slack reads these three as markup, with which an agent's words could mention a whole channel.
  const body = JSON.stringify({
    text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
  });
  const init = {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/json', 'idempotency-key': id },
    signal: AbortSignal.timeout(WEBHOOK_TIMEOUT_MS),
  };
  const reply = await fetchWith(env)(url, init).catch(() => undefined);
  await reply?.body?.cancel();
  if (reply?.ok) return;
  if (!again || (reply && reply.status < 500 && reply.status !== 429))
    throw new Error(`The webhook in ${variable} ${reply ? `answered ${reply.status}` : 'did not answer'}.`);
  await sleep(RETRY_MS);
  return post(env, variable, text, id, false);
}
