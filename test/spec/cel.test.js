import { createRequire } from 'node:module';
import { expect, it } from 'vitest';
import { evaluateCel } from '../../src/spec/cel.ts';

const events = createRequire(import.meta.url)('@octokit/webhooks-examples').flatMap(({ name, examples }) =>
  examples.map((body) => ({ body, headers: { 'x-github-event': name } })),
);

it("gives back each of GitHub's payloads as it came", () => {
  expect(events.length).toBeGreaterThan(200);
  const differs = (event) => JSON.stringify(evaluateCel('body', event).value) !== JSON.stringify(event.body);
  expect(events.filter(differs)).toEqual([]);
});

it('picks pull requests out of all events', () => {
  const when =
    'body.action in ["opened", "synchronize"] && body.number > 1 && headers["X-GitHub-Event"] == "pull_request"';
  const wanted = ({ body, headers }) =>
    headers['x-github-event'] === 'pull_request' &&
    ['opened', 'synchronize'].includes(body.action) &&
    body.number > 1;
  expect(events.some(wanted)).toBe(true);
  expect(events.map((event) => evaluateCel(when, event))).toEqual(
    events.map((event) => ({ ok: true, value: wanted(event) })),
  );
});

const event = {
  body: { n: 2, f: 1.5, none: null, constructor: 'c', list: [1, 'a'] },
  headers: { 'X-Id': 'i' },
};

it.each([
  ['body.n == 2 && body.n in [1, 2] && body.n > 1.5 && body.f > 1 && body.n % 2 == 0', true],
  ['"pr-" + string(body.n + 1)', 'pr-3'],
  ['{"a": [body.n, body.none], "b": body.constructor}', { a: [2, null], b: 'c' }],
  ['has(body.nope) || !has(body.n) || !("X-ID" in headers)', false],
  ['body.?label.name.orValue(headers["x-id"])', 'i'],
  ['body.list.exists(entry, entry == "a")', true],
  ['9007199254740993', '9007199254740993'],
  ['timestamp("2027-01-01T00:00:00Z")', '2027-01-01T00:00:00.000Z'],
])('evaluates %s', (expression, value) => {
  expect(evaluateCel(expression, event)).toStrictEqual({ ok: true, value });
});

it.each([
  ['body.nope', 'No such key: nope'],
  ['body.n +', 'Unexpected token'],
  ['body.n / 0', 'zero'],
  ['body.f / 0.0', 'JSON cannot hold'],
  ['body.?nope', 'orValue'],
])('returns an error for %s', (expression, words) => {
  expect(evaluateCel(expression, event)).toEqual({ ok: false, error: expect.stringContaining(words) });
});
