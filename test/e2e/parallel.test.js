import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { Project, pauseAt } from '../support/project.js';
import { judging } from '../support/ready-loop.js';

const command = (run) => ({ runtime: 'command', run });
const note = (text) => `echo "${text}" >> "$OUT/ran"`;
/** It goes on only once the other has begun, so one after the other they would never end. */
const meet = (own, other) =>
  `touch "$OUT/${own}-$PAWL_TURN"; until [ -e "$OUT/${other}-$PAWL_TURN" ]; do sleep 0.05; done`;
const ended = { endedAt: expect.any(String) };

describe('at once', () => {
  it('steps stay apart, have their own retries and limits, and one that has finished outlasts a kill', async () => {
    const project = new Project(undefined, { ownService: true });
    const looks = 'cat >> "$OUT/seen"; grep -rh . . --exclude-dir=.git >> "$OUT/seen"';
    const limit = { error: { kind: 'usage-limit', message: 'Later.', times: 1, retryAfter: '1s' } };
    const run = await project.start({
      steps: [
        { name: 'plan', run: 'echo the-plan' },
        {
          parallel: [
            { name: 'slow', agent: command(`${note('slow')}; ${pauseAt('slow')}; echo from-slow`) },
            { name: 'quick', run: `${note('quick')}; echo from-quick | tee stray .pawl-run/NOTES.md` },
            {
              name: 'shaky',
              agent: command(`${note('shaky')}; ${looks}; test $PAWL_ATTEMPT = 2 && echo from-shaky`),
            },
            { name: 'limited', agent: project.scripted([limit, { say: 'from-limited' }]) },
            { name: 'never', run: note('never'), if: 'false' },
          ],
        },
        {
          name: 'build',
          prompt: ['slow', 'quick', 'shaky', 'limited']
            .map((name) => `{{ steps.${name}.output | strip }}`)
            .join(' '),
          agent: command('cat > "$OUT/prompt"; touch done'),
        },
      ],
      gate: 'test -e done',
    });
    await project.reached('slow');
    await expect.poll(() => project.lines('ran').sort()).toEqual(['quick', 'shaky', 'slow']);
    await expect.poll(() => answersAhead(project, run)).toBe(4);
    process.kill(project.processes().worker, 'SIGKILL');
    await expect.poll(() => project.lines('ran'), { timeout: 90_000 }).toHaveLength(4);
    project.release('slow');

    expect(await project.until(run, ended)).toMatchObject({ state: 'success', turns: 1 });
    expect(project.lines('ran').sort()).toEqual(['quick', 'shaky', 'shaky', 'slow', 'slow']);
    expect(project.out('prompt')).toContain('from-slow from-quick from-shaky from-limited');
    expect(project.out('seen')).toContain('the-plan');
    expect(project.out('seen')).not.toContain('from-');
    expect(project.files(run.branch)).toEqual(['README.md', 'done']);
    expect(project.history(run).labels).toEqual(
      expect.arrayContaining([
        'turn 1: slow, at once with quick, shaky, limited, never',
        'turn 1: quick',
        'turn 1: shaky (attempt 2)',
        'turn 1: limited (attempt 2)',
      ]),
    );
    expect(project.history(run).text).toContain('A usage limit');
  });

  it('a rerun repeats only the steps that had not finished', async () => {
    const project = new Project();
    const mended = `${note('a')}; test -e "$OUT/mended"`;
    const first = await project.run({
      steps: [
        {
          parallel: [
            { name: 'a', run: mended },
            { name: 'b', run: `${note('b')}; echo from-b` },
          ],
        },
        { run: 'cp .pawl-run/steps/b.txt .' },
      ],
      gate: 'grep from-b b.txt',
      retry: { maxRetriesPerStep: 0 },
    });
    expect(first).toMatchObject({ state: 'failed', reason: expect.stringContaining('Step a failed') });
    project.sh('touch "$OUT/mended"');
    expect(await project.json('rerun', first.id)).toMatchObject({ state: 'success' });
    expect(project.lines('ran').sort()).toEqual(['a', 'a', 'b']);
  });

  it('judges of one checkpoint are all heard, and one that answers badly is asked again alone', async () => {
    const project = new Project();
    const judge = (name, other, answer) => ({
      name,
      judge: 'Good?',
      agent: command(`${note(`${name} $PAWL_TURN`)}; ${meet(name, other)}; ${answer}`),
    });
    const second = 'test $PAWL_TURN = 2';
    const run = await project.run({
      agent: 'cat > "$OUT/prompt"; echo $PAWL_TURN > a.txt',
      verification: [
        judge('style', 'safety', judging(second, 'Too long.')),
        judge(
          'safety',
          'style',
          `test $PAWL_TURN$PAWL_ATTEMPT = 11 || ${judging(second, 'Unchecked input.')}`,
        ),
      ],
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt')).toMatch(/Too long\.[\s\S]*Unchecked input\./);
    expect(project.lines('ran').sort()).toEqual(['safety 1', 'safety 1', 'safety 2', 'style 1', 'style 2']);
  });
});

async function answersAhead({ home }, { id }) {
  const store = await Store.open(join(home, 'store.db'));
  const { ahead = {} } = await store.runs.get(id).finally(() => store.close());
  return Object.keys(ahead).length;
}
