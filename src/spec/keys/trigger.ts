/** The `trigger` key: its rules, its warnings, and its part of the plan. */

import { quote, quoteAll } from '../diagnostics.ts';
import { parseDuration } from '../duration.ts';
import { listInputs } from '../inputs.ts';
import type { TriggerPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Spec } from '../schema/spec.ts';
import { didYouMean } from '../suggest.ts';
import { readsUntrusted } from '../template.ts';

const SOURCES_WITHOUT_INPUTS = ['schedule', 'every', 'poll', 'after'];
const SHORTEST_CATCH_UP_MS = 10_000;

export function checkTrigger(draft: SpecDraft): void {
  if (draft.has(['trigger', 'schedule']) && draft.has(['trigger', 'every'])) {
    draft.errorAtKey(['trigger', 'every'], {
      message: 'A trigger can have `schedule` or `every`, not both.',
      hint: 'Remove one of them.',
    });
  }
  if (draft.spec.trigger?.after?.loop?.trim() === draft.name) {
    draft.error(['trigger', 'after', 'loop'], {
      message: `The loop ${quote(draft.name)} cannot run after itself, since it would never stop.`,
      hint: 'Name another loop. To repeat this one, use `every`.',
    });
  }
  checkInputs(draft);
}

function checkInputs(draft: SpecDraft): void {
  const declared = draft.inputNames;
  if (!declared) return;
  const required = declared.filter((name) => !draft.has(['inputs', name, 'default']));

  const source = SOURCES_WITHOUT_INPUTS.find((key) => draft.has(['trigger', key]));
  if (source) {
    for (const name of required) {
      draft.errorAtKey(['inputs', name], {
        message: `The input ${quote(name)} is required, and a run that ${quote(source)} starts is given none.`,
        hint: 'Give it a `default`.',
      });
    }
  }

  const { webhook } = draft.spec.trigger ?? {};
  const path = ['trigger', 'webhook', 'inputs'];
  if (!webhook || (!webhook.inputs && draft.has(path))) return;
  const mapped = Object.keys(webhook.inputs ?? {});
  for (const name of mapped.filter((name) => !declared.includes(name))) {
    draft.errorAtKey([...path, name], {
      message: `The input ${quote(name)} is not declared.`,
      hint: didYouMean(name, declared) ?? `Add it under the top-level \`inputs\`. ${listInputs(declared)}`,
    });
  }
  const missing = required.filter((name) => !mapped.includes(name));
  if (missing.length === 0) return;
  draft.errorAtKey(path, {
    message: `The webhook gives no value for the required ${missing.length === 1 ? 'input' : 'inputs'} ${quoteAll(missing, 'and')}.`,
    hint: `Map it under \`webhook\`, as in ${quote(`inputs: { ${missing[0]}: body.number }`)}, or give it a \`default\`.`,
  });
}

export function warnOfSchedule(draft: SpecDraft): void {
  const { catchUp } = draft.spec.trigger ?? {};
  if (catchUp !== undefined && (parseDuration(catchUp) ?? 0) < SHORTEST_CATCH_UP_MS) {
    draft.warn(['trigger', 'catchUp'], {
      message: 'Temporal catches up on ticks of the last 10 seconds at least.',
      hint: 'Write `10s` or more.',
    });
  }
}

export function warnOfStrangersCode(draft: SpecDraft): void {
  const { trigger, workspace } = draft.spec;
  if (!trigger || workspace?.sandbox !== 'off') return;
  const fromEvent = { inputs: Object.keys(trigger.webhook?.inputs ?? {}), item: trigger.poll !== undefined };
  for (const key of ['repo', 'base'] as const) {
    if (!readsUntrusted(workspace?.[key] ?? '', fromEvent)) continue;
    draft.warn(['workspace', key], {
      message: `The event chooses the ${quote(key)}, so setup and gates may run a stranger's code on this machine.`,
      hint: 'Take out `sandbox: off`, and let only events from people you trust start a run.',
    });
  }
}

export function planTrigger(trigger: NonNullable<Spec['trigger']>): TriggerPlan {
  const { schedule: cron, every: everyMs, catchUp, poll, ...rest } = trigger;
  return {
    ...(cron !== undefined && { schedule: { cron: cron.trim().replace(/\s+/g, ' ') } }),
    ...(everyMs !== undefined && { schedule: { everyMs } }),
    ...rest,
    ...(catchUp !== undefined && { catchUpMs: catchUp }),
    ...(poll && {
      poll: { run: poll.run, everyMs: poll.every, ...(poll.key !== undefined && { key: poll.key }) },
    }),
  };
}
