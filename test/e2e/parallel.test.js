import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { Project, pauseAt, writeFiles } from '../support/project.js';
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

  it('steps stay within one budget, and one that made way goes on with what the others leave', async () => {
    const project = new Project();
    const spec = (actions, maxCostUsd) => {
      const agent = project.scripted(actions);
      return {
        steps: [
          { name: 'plan', agent },
          { parallel: ['a', 'b', 'c', 'd'].map((name) => ({ name, agent })) },
          { run: 'cd .pawl-run/steps; cat a.txt b.txt c.txt d.txt > ../../all' },
        ],
        gate: 'grep -qx saidsaidsaidsaid all',
        stop: { maxCostUsd, maxTurns: 1 },
      };
    };
    // Each reports only at its end, when no look at the total could stop the others.
    const late = [{ run: `${note('$PAWL_STEP')}; sleep 1` }, { usage: { costUsd: 0.25 } }, { say: 'said' }];
    const tight = await project.run(spec(late, 0.75));
    expect(tight).toMatchObject({ state: 'exhausted', usage: { costUsd: 0.75 } });
    expect(project.lines('ran')).toHaveLength(3);

    const often = Array(3)
      .fill([{ usage: { costUsd: 0.125 } }, { delay: '500ms' }])
      .flat();
    expect(await project.run(spec(often, 1.125))).toMatchObject({
      state: 'exhausted',
      usage: { costUsd: 1.125 },
    });

    const cheap = [{ run: 'test $PAWL_STEP = plan || sleep 1' }, { say: 'said' }];
    const enough = spec(cheap, 0.5);
    writeFiles(project.dir, { 'plan.json': JSON.stringify({ turns: [[{ usage: { costUsd: 0.25 } }]] }) });
    enough.steps[0].agent = { runtime: 'scripted', script: 'plan.json' };
    expect(await project.run(enough)).toMatchObject({ state: 'success', usage: { costUsd: 0.25 } });

    // The first report leaves no room beside the others, so that step is stopped, and begins again.
    const once = spec([{ run: `${meet('$PAWL_STEP', 'a')}; sleep 2` }, { say: 'said' }], 1);
    const allAtWork = [meet('waits', 'b'), meet('waits', 'c'), meet('waits', 'd'), meet('a', 'a')].join('; ');
    const dear = [{ run: allAtWork }, { usage: { costUsd: 0.25 } }, { delay: '500ms' }, { say: 'said' }];
    writeFiles(project.dir, { 'dear.json': JSON.stringify({ turns: [dear] }) });
    once.steps.shift();
    once.steps[0].parallel[0].agent = { runtime: 'scripted', script: 'dear.json' };
    const again = await project.run(once);
    expect(again).toMatchObject({ state: 'success', usage: { costUsd: 0.5 } });
    const sessions = await inStore(project, (store) => store.sessions.ofRun(again.id));
    expect(sessions.flatMap(({ usage }) => usage?.costUsd || [])).toEqual([0.25, 0.25]);
  });

  it('judges of one checkpoint are all heard, and one that answers badly is asked again alone', async () => {
    const project = new Project();
    const judge = (name, other, answer) => ({
      name,
      judge: 'Good?',
      agent: command(`${note(`${name} $PAWL_TURN`)}; ${meet(name, other)}; ${answer}`),
    });
    const second = 'test $PAWL_TURN = 2';
    const spec = {
      agent: 'cat > "$OUT/prompt"; echo $PAWL_TURN > a.txt',
      verification: [
        judge('style', 'safety', judging(second, 'Too long.')),
        judge(
          'safety',
          'style',
          `test $PAWL_TURN$PAWL_ATTEMPT = 11 || ${judging(second, 'Unchecked input.')}`,
        ),
      ],
    };
    const run = await project.run(spec);
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt')).toMatch(/Too long\.[\s\S]*Unchecked input\./);
    const { file } = await project.json('export', run.id, '-o', join(project.outDir, 'bundle.json'));
    expect(await project.run(spec, '--replay', file)).toMatchObject({ state: 'success', turns: 2 });
    expect(project.lines('ran').sort()).toEqual(['safety 1', 'safety 1', 'safety 2', 'style 1', 'style 2']);
  });
});

async function inStore({ home }, read) {
  const store = await Store.open(join(home, 'store.db'));
  return read(store).finally(() => store.close());
}

async function answersAhead(project, { id }) {
  const { ahead = {} } = await inStore(project, (store) => store.runs.get(id));
  return Object.keys(ahead).length;
}
