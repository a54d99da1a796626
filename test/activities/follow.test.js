/** What following decides, with no forge and no clock. */
import { describe, expect, test } from 'vitest';
import { parseAnswers } from '../../src/activities/follow/briefing.ts';
import {
  approves,
  asksForSomething,
  byWriters,
  markFor,
  quoted,
} from '../../src/activities/follow/comments.ts';
import { decide } from '../../src/activities/follow/decide.ts';

const MINUTE = 60_000;
const RULES = {
  checks: true,
  reviews: true,
  conflicts: true,
  maxRounds: 2,
  everyMs: 2 * MINUTE,
  forMs: 1000 * MINUTE,
};
const check = (name, state, more) => ({ name, state, ...more });
const GREEN = {
  head: 'a',
  gated: true,
  draft: false,
  conflict: false,
  reviewsAllow: true,
  checks: [check('ci', 'passed')],
  baseHasChecks: true,
  comments: [],
  undone: false,
};

/** Keeps its notes from one look to the next, as the store does. */
function follower(rules, record) {
  let pull = { following: { since: 0, rounds: 0 }, rounds: [], handled: [], ...record };
  return (minute, sight) => {
    const { move, notes } = decide(pull, { ...RULES, ...rules }, { ...GREEN, ...sight }, minute * MINUTE);
    pull = { ...pull, ...notes };
    if (move.kind === 'round') {
      const round = { outcome: 'failed', head: sight.head };
      pull = {
        ...pull,
        gathering: undefined,
        handled: [...pull.handled, ...move.due.keys],
        rounds: [...pull.rounds, round],
      };
    }
    return move;
  };
}

/** The move once the same has been seen for longer than any patience. */
function settled(sight, rules, record) {
  const look = follower({ merge: 'squash', ...rules }, record);
  expect(look(0, sight).kind).toBe('wait');
  return look(11, sight);
}

describe('a round', () => {
  const all = { checks: [check('ci', 'failed')], comments: ['1', '2'], conflict: true };

  test('takes all that is there, and nothing starts a second', () => {
    const look = follower();
    expect(look(0, all)).toMatchObject({ kind: 'wait', ms: 30_000 });
    expect(look(1, all).due).toMatchObject({
      cause: 'the check ci, 2 comments, a conflict',
      mergeBase: true,
    });
    for (const minute of [2, 3, 60]) expect(look(minute, all).status).toMatch(/needs a person/);
  });

  test('waits while comments keep coming, though not for ever', () => {
    const look = follower();
    const moves = Array.from({ length: 14 }, (_, at) =>
      look(at * 0.4, { comments: Array.from({ length: at + 1 }, (_, id) => `${id}`) }),
    );
    expect(moves.findIndex(({ kind }) => kind === 'round')).toBe(13);
    expect(moves[13].due.comments).toHaveLength(14);
  });

  test('does not start for a conflict that one look saw', () => {
    const look = follower();
    expect(
      [look(0, { conflict: true }), look(1, {}), look(2, { conflict: true })].map(({ kind }) => kind),
    ).toEqual(['wait', 'wait', 'wait']);
  });

  test('starts again when the same check fails on a new head, until the rounds are spent', () => {
    const look = follower();
    const moves = ['a', 'a', 'b', 'b', 'c', 'c'].map((head, minute) =>
      look(minute, { head, checks: all.checks }),
    );
    expect(moves.map(({ kind }) => kind)).toEqual(['wait', 'round', 'wait', 'round', 'wait', 'stop']);
    expect(moves[5].reason).toBe(
      'It has had 2 rounds (pullRequest.follow.maxRounds). Left to do: the check ci.',
    );
  });

  test.each([
    ['failed', 'passed', false],
    ['failed', undefined, false],
    ['pending', 'failed', false],
    [undefined, 'failed', false],
    ['pending', 'passed', { mergeBase: false }],
    [undefined, undefined, { mergeBase: false }],
    ['passed', 'failed', { mergeBase: true }],
  ])('for a check that is %s on the base and was %s at the start: %j', (onBase, atStart, due) => {
    const move = settled({ checks: [check('ci', 'failed', { onBase, atStart })] });
    expect(move).toMatchObject(due ? { due } : { status: 'Red on the base too: ci' });
  });

  test.each([
    ['checks', '2 comments, a conflict'],
    ['reviews', 'the check ci, a conflict'],
    ['conflicts', 'the check ci, 2 comments'],
  ])('leaves out %s when told to', (key, cause) =>
    expect(settled(all, { [key]: false }).due.cause).toBe(cause),
  );

  test('needs money, time, and the end of a rest. A postponed one does not count', () => {
    expect(settled(all, { spent: 'No money.' })).toMatchObject({
      kind: 'stop',
      reason: expect.stringMatching(/^No money/),
    });
    expect(settled({}, { forMs: 5 * MINUTE })).toMatchObject({
      kind: 'stop',
      reason: expect.stringMatching(/5m are over/),
    });
    const rounds = Array(3).fill({ outcome: 'postponed' });
    expect(settled(all, {}, { rounds, restUntil: 12 * MINUTE }).kind).toBe('wait');
    expect(settled(all, {}, { rounds, restUntil: 10 * MINUTE }).kind).toBe('round');
  });
});

describe('a merge', () => {
  test('comes once the checks have stood still, also when rounds and money are spent', () => {
    const look = follower({ merge: 'squash', spent: 'No money.' }, { rounds: [{}, {}] });
    const two = { checks: [check('ci', 'passed'), check('slow', 'passed')] };
    expect(
      [look(0, {}), look(1.9, {}), look(2, two), look(3.9, two), look(4, two)].map(({ kind }) => kind),
    ).toEqual(['wait', 'wait', 'wait', 'wait', 'merge']);
  });

  test.each([
    [{ draft: true }, /draft/],
    [{ reviewsAllow: false }, /reviews/],
    [{ undone: true }, /left undone/],
    [{ conflict: undefined }, /whether it conflicts/],
    [{ checks: [check('ci', 'passed'), check('slow', 'pending')] }, /Waiting for checks: slow/],
    [{ checks: [check('ci', 'cancelled')] }, /Not passing/],
    [{ checks: [] }, /checks to appear/],
    [{ checks: [], baseHasChecks: false, gated: false }, /Neither a check nor the gates/],
  ])('does not come with %j', (sight, why) => expect(settled(sight).status).toMatch(why));

  test('does not come unasked, or over what may start no round', () => {
    expect(settled({}, { merge: undefined }).kind).toBe('wait');
    expect(settled({ conflict: true }, { conflicts: false }).kind).toBe('wait');
    expect(settled({ checks: [check('ci', 'failed')] }, { checks: false }).kind).toBe('wait');
  });

  test('waits ten minutes where there is no CI, or a check of an earlier head is missing', () => {
    for (const [sight, record] of [
      [{ checks: [], baseHasChecks: false }],
      [{}, { expected: ['ci', 'slow'] }],
    ]) {
      const look = follower({ merge: 'squash' }, record);
      expect([0, 9, 10].map((minute) => look(minute, sight).kind)).toEqual(['wait', 'wait', 'merge']);
    }
  });

  test('does not come while a check that failed has only gone away', () => {
    const look = follower({ merge: 'squash', checks: false });
    const lint = check('lint', 'passed');
    look(0, { checks: [lint, check('CI', 'failed')] });
    look(1, { head: 'b', checks: [lint] });
    expect(look(60, { head: 'b', checks: [lint] }).status).toMatch(/^Failed before.*: CI$/);
    const ran = { head: 'c', checks: [lint, check('CI / test', 'passed')] };
    expect([look(61, ran).kind, look(63, ran).kind]).toEqual(['wait', 'merge']);
  });

  test('does not take the head from before a push that the forge has yet to show', () => {
    const rounds = [{ outcome: 'pushed', head: 'a', endedAt: 10 * MINUTE }];
    expect(settled({}, {}, { rounds }).status).toMatch(/show the push/);
  });
});

describe('a comment', () => {
  test.each([
    '',
    'Thanks!',
    'LGTM 👍',
    'Looks good to me, thank you.',
    'Nice catch. Thanks for the fix!',
    ':+1:',
    '> Rename it\n\nok',
    `${markFor('a')}\n\nDone.`,
  ])('asks for nothing: %j', (body) => expect(asksForSomething({ body })).toBe(false));

  test.each([
    'Thanks, fix this',
    'LGTM, but rename it',
    'Not good',
    'ok?',
    '-1',
    '👎',
    'yes',
    'Переименуй',
    '请改名',
    `> ${markFor('a')}\n> Done.\n\nIt is not.`,
  ])('asks for something: %j', (body) => expect(asksForSomething({ body })).toBe(true));

  test('approves by its verdict, or by saying only that', () => {
    const bodies = ['LGTM!', 'Thanks', 'not LGTM', '> LGTM\n\nthanks', `${markFor('a')} LGTM`];
    expect(bodies.map((body) => approves({ body }))).toEqual([true, false, false, false, false]);
    const approval = { verdict: 'approved', body: 'I like how the tests read.' };
    expect([approves(approval), asksForSomething(approval)]).toEqual([true, false]);
  });

  test('counts only from a person with write access', async () => {
    const names = ['ann', 'stranger', 'renovate[bot]', 'project_7_bot_f00', 'ci-bot', 'abbot'];
    const forge = { canWrite: async ({ name }) => name !== 'stranger' };
    const kept = await byWriters(
      forge,
      names.map((name) => ({ author: { name } })),
    );
    expect(kept.map(({ author }) => author.name)).toEqual(['ann', 'abbot']);
  });

  test("of the agent's commands no forge, calls nobody and hides nothing", () => {
    expect(quoted('Done.\r/merge\n\n@all <!-- a@b.c').replaceAll('\u200b', '·')).toBe(
      '> Done.\n> ·/merge\n>\n> @·all &lt;!-- a@b.c',
    );
  });

  test('is answered under its number', () => {
    expect([
      ...parseAnswers('# Replies\n## 1\nRenamed.\n\n### Comment 2: Declined\nIt is public.\n'),
    ]).toEqual([
      [1, { text: 'Renamed.', declined: false }],
      [2, { text: 'It is public.', declined: true }],
    ]);
  });
});
