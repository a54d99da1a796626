import Ajv from 'ajv/dist/2020.js';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { loopJsonSchema } from '../../../src/spec/schema/spec.ts';
import { AGENT, compile, expectError, GATES, GOAL, planOf, SMALLEST } from '../helpers.js';

const EVERYTHING = `${AGENT}${GATES}
goal: "{{ item.title }} since {{ lastSuccess.at }}"
inputs: { number: { type: number, default: 0 } }
trigger:
  schedule: " 0  3 * * * "
  timezone: Asia/Kolkata
  overlap: queue
  webhook: { secretEnv: HOOK, when: body.number > 0, key: body.number, inputs: { number: body.number } }
  poll: { run: ./new.sh, key: id }
  after: { loop: release }
  if: ./worth-it.sh
stop: { perDay: { maxRuns: 3, maxCostUsd: 5 }, pauseAfterFailures: 2 }
deliver:
  - pullRequest
  - pullRequest: { base: main, remote: fork, draft: true, title: "Fix {{ item.id }}", labels: [bot], maxOpen: 3 }
  - push:
  - merge: {}
  - run: ./deploy.sh
notify:
  - webhookEnv: SLACK_URL
  - { on: [success, no-op], run: ./tell.sh }
`;

it('plans triggers, brakes, deliveries and notifications', () => {
  const { trigger, stop, deliver, notify } = planOf(EVERYTHING);
  expect(trigger).toStrictEqual({
    schedule: { cron: '0 3 * * *' },
    timezone: 'Asia/Kolkata',
    overlap: 'queue',
    webhook: {
      secretEnv: 'HOOK',
      when: 'body.number > 0',
      key: 'body.number',
      inputs: { number: 'body.number' },
    },
    poll: { run: './new.sh', everyMs: 300_000, key: 'id' },
    after: { loop: 'release', states: ['success'] },
    if: './worth-it.sh',
  });
  expect(stop).toMatchObject({ perDay: { maxRuns: 3, maxCostUsd: 5 }, pauseAfterFailures: 2 });
  expect(deliver).toStrictEqual([
    { kind: 'pullRequest', name: 'pullRequest', remote: 'origin', draft: false, labels: [], maxOpen: 1 },
    {
      kind: 'pullRequest',
      name: 'pullRequest-2',
      base: 'main',
      remote: 'fork',
      draft: true,
      title: 'Fix {{ item.id }}',
      labels: ['bot'],
      maxOpen: 3,
    },
    { kind: 'push', name: 'push', remote: 'origin' },
    { kind: 'merge', name: 'merge' },
    { kind: 'run', name: 'run', run: './deploy.sh', timeoutMs: 900_000 },
  ]);
  expect(notify).toStrictEqual([
    { webhookEnv: 'SLACK_URL', on: ['failed', 'blocked', 'stalled', 'exhausted', 'approval'] },
    { run: './tell.sh', on: ['success', 'no-op'] },
  ]);
  expect(new Ajv().validate(loopJsonSchema(), parse(EVERYTHING))).toBe(true);
});

it('plans an interval', () => {
  expect(planOf(`${SMALLEST}trigger: { every: 5s }`).trigger).toStrictEqual({
    schedule: { everyMs: 5000 },
    timezone: 'UTC',
  });
});

it.each([
  ['trigger: { schedule: "0 0 3 * * *" }', '5:22', 'five fields, not 6'],
  ['trigger: { schedule: "0 0 30 2 *" }', '5:22', 'never fires'],
  ['trigger: { schedule: "0 24 * * *" }', '5:25', '`24` as its hour'],
  ['trigger: { schedule: "0 0 L * *" }', '5:27', '1 to 31'],
  ['trigger: { schedule: "@every 5m" }', '5:22', '`every: 15m`'],
  ['trigger:\n  schedule: */5 * * * *', '6:17', 'quotes'],
  ['trigger:\n  schedule: @daily', '6:13', 'quotes'],
  ['trigger: { cron: "0 3 * * *" }', '5:12', 'Did you mean `schedule`?'],
  ['trigger: { schedule: "@daily", every: 1h }', '5:32', 'not both'],
  ['trigger: { every: 1500ms }', '5:19', 'whole number of seconds'],
  ['trigger: { every: 5 }', '5:19', 'needs a unit'],
  ['trigger: { timezone: Vienna }', '5:22', '`Europe/Vienna`?'],
  ['trigger: { timezone: europe/vienna }', '5:22', '`Europe/Vienna`?'],
  ['trigger: { timezone: PST }', '5:22', 'IANA'],
  ['trigger: { after: { loop: fix } }', '5:27', 'after itself'],
  ['trigger: { after: { loop: a, states: [] } }', '5:38', '`stalled`'],
  ['inputs: { n: }\ntrigger: { poll: { run: a } }', '5:11', '`default`'],
  ['inputs: { n: }\ntrigger: { webhook: { secretEnv: S } }', '6:12', 'required input `n`'],
  ['trigger: { webhook: { secretEnv: S, inputs: { n: body.n } } }', '5:47', 'not declared'],
  ['trigger: { webhook: { when: body.ok } }', '5:12', '`secretEnv` is missing'],
  ['trigger: { webhook: { secretEnv: S, when: body.a == opened } }', '5:53', 'Unknown variable: opened'],
  ['trigger: { webhook: { secretEnv: S, key: body.a = 1 } }', '5:49', 'not valid CEL'],
  ['trigger: { webhook: { secretEnv: S, when: size(body) } }', '5:43', 'true or false'],
  ['deliver: [pul_request]', '5:11', 'Did you mean `pullRequest`?'],
  ['deliver: [{ pr: {} }]', '5:13', 'Did you mean `pullRequest`?'],
  ['deliver: [{ push: { remote: --force } }]', '5:29', "remote's name"],
  ['deliver: [{ merge: { into: "{{ inputs.a }}" } }]', '5:32', 'not declared'],
  ['deliver: [{ push: { branch: "{{ item }}" } }]', '5:33', '`trigger.poll`'],
  ['deliver: [{ pullRequest: { title: "{{ lastSuccess.sha }}" } }]', '5:39', '`lastSuccess.commit`'],
  ['deliver: [{ run: a }, push]\nworkspace: { repo: none }', '5:23', 'needs a repository'],
  ['notify: [{ run: a, webhookEnv: B }]', '5:10', 'only one of them'],
  ['notify: [{ on: [failed] }]', '5:10', '`webhookEnv` or `run`'],
  ['notify: [{ on: failed, run: a }]', '5:16', '`on: [failed]`'],
  ['notify: [{ webhookEnv: "https://example.com/x" }]', '5:24', "variable's name"],
])('refuses %j', (lines, position, words) => {
  expectError(SMALLEST + lines, position, words);
});

it('refuses a daily cost cap on a runtime that reports no cost', () => {
  expectError(
    `${GOAL}${GATES}agent: { runtime: command, run: a }\nstop: { perDay: { maxCostUsd: 1 } }`,
    '5:19',
    'reports no cost',
  );
});

const HOOK =
  'inputs: { n: , own: { default: a } }\ntrigger: { webhook: { secretEnv: S, inputs: { n: body.number } } }';

it.each([
  [HOOK, 'base: "refs/pull/{{ inputs.n }}/head", sandbox: off', ["stranger's code"]],
  [HOOK, 'base: "refs/pull/{{ inputs.n }}/head"', []],
  [HOOK, 'base: "refs/pull/{{ inputs.n }}/head", sandbox: [bwrap]', []],
  [HOOK, 'base: "{{ inputs.own }}"', []],
  ['trigger: { poll: { run: a } }', 'repo: "{{ item.url }}", sandbox: off', ["stranger's code"]],
  ['trigger: { schedule: 30 2 * * *, timezone: Europe/Vienna }', '', []],
  ['trigger: { every: 5s, catchUp: 5s }', '', ['10 seconds']],
])('warns as it should of %j with %j', (trigger, workspace, words) => {
  const { ok, warnings } = compile(`${SMALLEST}${trigger}\nworkspace: { protect: [test], ${workspace} }`);
  expect([ok, ...warnings.map(({ message }) => message)]).toEqual([
    true,
    ...words.map((word) => expect.stringContaining(word)),
  ]);
});
