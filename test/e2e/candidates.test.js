import { describe, expect, it } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { Project, pauseAt } from '../support/project.js';
import { judging } from '../support/ready-loop.js';

const command = (run) => ({ runtime: 'command', run });
const note = (text) => `echo "${text}" >> "$OUT/ran"`;
const ended = { endedAt: expect.any(String) };
const tries = (run, number) => ({ id: `${run.id}-candidate-${number}` });

describe('candidates', () => {
  it('race through a kill, and only the winner is put before a person, mended, delivered and remembered', async () => {
    const project = new Project(undefined, { ownService: true });
    const notes = (text) => `echo "${text}" > .pawl-run/NOTES.md`;
    const run = await project.start({
      candidates: [
        command(`${note('slow')}; ${notes('The slow way is best.')}; echo slow > a.txt; ${pauseAt('slow')}`),
        command(
          `cat > "$OUT/prompt"; ${pauseAt('fast')}; ${note('fast $PAWL_TURN')}; ${notes('The fast way works.')}; echo "fast $PAWL_TURN" > a.txt`,
        ),
        command(`${note('stuck')}; echo Which? > .pawl-run/BLOCKED.md`),
      ],
      verification: [
        { name: 'check', run: 'test -e a.txt' },
        { name: 'ci', wait: note('ci') },
        { name: 'review', judge: 'Good?', agent: command(`${note('judge')}; ${judging('true')}`) },
        { name: 'ok', approval: 'Ship it?' },
      ],
      deliver: [{ run: `${note('delivered')}; cat a.txt > "$OUT/delivered"` }],
    });
    await project.reached('slow');
    await project.reached('fast');
    await project.until(tries(run, 3), { state: 'blocked' });
    process.kill(project.processes().worker, 'SIGKILL');
    project.release('fast');

    const asking = async (turns) =>
      (await expect
        .poll(() => project.client.status(run.id).catch(() => ({})), { timeout: 90_000 })
        .toMatchObject({ turns, state: 'waiting', approval: { subject: 'ok' } })) ??
      project.json('status', run.id);
    await asking(1);
    expect(await project.until(tries(run, 1), ended)).toMatchObject({
      state: 'cancelled',
      reason: `The race was won by candidate 2 (command), ${tries(run, 2).id}.`,
    });
    expect(project.lines('ran').filter((line) => /judge|ci|stuck/.test(line))).toEqual([
      'stuck',
      'judge',
      'ci',
    ]);

    await project.pawl('reject', run.id, '-m', 'Once more.');
    await asking(2);
    expect(project.out('prompt')).toContain('Once more.');
    await project.pawl('approve', run.id);
    expect(await project.until(run, ended)).toMatchObject({
      state: 'success',
      confirmation: { status: 'confirmed' },
      candidates: [{ state: 'cancelled' }, { state: 'success', won: true }, { state: 'blocked', won: false }],
    });
    expect(project.out('delivered')).toBe('fast 2\n');
    expect(project.lines('ran').filter((line) => line === 'delivered')).toHaveLength(1);
    expect((await project.pawl('diff', tries(run, 1).id)).stdout).toContain('+slow');
    expect((await project.pawl('status', run.id)).stdout).toContain('candidate 2 (command): won');
    expect(project.history(run).labels).toContain('take stock of the candidates');
    expect(await project.json('stats')).toMatchObject([{ runs: 1, states: { success: 1 }, turns: 4 }]);
    const memory = (await project.pawl('memory', 'list', '--loop', run.loop)).stdout;
    expect(memory).toContain('The fast way works.');
    expect(memory).not.toContain('slow way');

    const more = await project.json('continue', run.id, '-m', 'Go on.', '--detach');
    await project.until(more, { state: 'waiting', approval: { subject: 'ok' } });
    expect(
      project
        .lines('ran')
        .filter((line) => line.startsWith('fast'))
        .at(-1),
    ).toBe('fast 1');
    expect(await project.json('list', '--parent', more.id)).toEqual([]);
  }, 240_000);

  it('a real agent that wins goes on in its own conversation, after steps that it took read-only', async () => {
    const { project, model } = await agentProject('claude', ({ latest, afterTool }) => {
      if (afterTool || latest.includes('This step: look'))
        return { text: afterTool ? 'I chose plums.' : 'Seen.' };
      return { shell: `echo ${latest.includes('Once more.') ? 'two' : 'one'} > a.txt` };
    });
    const run = await project.start({
      candidates: [command('true'), 'claude'],
      steps: [{ parallel: [{ name: 'look' }, { run: 'true' }] }, { name: 'build' }],
      verification: [{ run: 'test -e a.txt' }, { approval: 'Ship it?' }],
    });
    await project.until(run, { state: 'waiting', turns: 1 });
    await project.pawl('reject', run.id, '-m', 'Once more.');
    const { checkpoint } = await project.until(run, { state: 'waiting', turns: 2 });
    await project.pawl('cancel', run.id);
    expect(project.sh(`git show ${checkpoint}:a.txt`)).toBe('two');
    const mending = model.requests.findLast(({ latest }) => latest.includes('This step: build'));
    expect(mending.latest).toContain('The files have moved');
    expect(await project.events(run, 'runtime.thread.resumed')).toHaveLength(1);
  });

  it('with a metric the best wins, also with fewer agents than candidates, and a passing baseline starts none', async () => {
    const project = new Project({ size: '9\n' }, { ownService: true });
    project.env.PAWL_MAX_AGENTS = '1';
    const spec = {
      candidates: [7, 3, 5].map((size) => command(`${note(size)}; echo ${size} > size`)),
      stop: { maxTurns: 1 },
    };
    const run = await project.run({ ...spec, verification: [{ metric: 'cat size', direction: 'min' }] });
    expect(run).toMatchObject({
      state: 'success',
      candidates: [{ value: 7 }, { value: 3, won: true }, { value: 5 }],
    });
    expect(project.sh(`git show ${run.branch}:size`)).toBe('3');
    expect(await project.events(run, 'loop.checkpoint')).toMatchObject([{ filesChanged: 1 }]);
    expect(await project.run({ ...spec, gate: 'true' })).toMatchObject({ state: 'no-op' });
    expect(project.lines('ran').sort()).toEqual(['3', '5', '7']);
  });

  it("with a score the base is scored once and the best wins, and a worklist goes on with its last item's winner", async () => {
    const project = new Project({ score: '50\n' });
    const scoring = `${note('scored $(cat score)')}; echo "{\\"verdict\\": \\"pass\\", \\"score\\": $(cat score)}"`;
    const makers = [86, 95].map((score) => command(`${note(`made ${score}`)}; echo ${score} > score`));
    const run = await project.run({
      forEach: { run: 'echo page' },
      candidates: [...makers, command('true')],
      verification: [{ judge: 'Good?', agent: command(scoring), score: { target: 85 } }],
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({ state: 'success' });
    expect(project.sh(`git show ${run.branch}:score`)).toBe('95');
    expect(project.lines('ran').sort()).toEqual([
      'made 86',
      'made 95',
      'scored 50',
      'scored 86',
      'scored 95',
    ]);
    expect(await project.json('continue', run.id, '-m', 'Go on.')).toMatchObject({ state: 'success' });
    expect(project.lines('ran').findLast((line) => line.startsWith('made'))).toBe('made 95');
  });

  it('stay within one budget, and a rerun with more goes on in each', async () => {
    const project = new Project();
    const spend = Array.from({ length: 12 }, () => [{ usage: { costUsd: 0.1 } }, { delay: '300ms' }]).flat();
    const agent = project.scripted([{ run: 'test ! -e "$OUT/more" || touch done' }, ...spend]);
    const run = await project.run({ agent, candidates: 3, gate: 'test -e done', stop: { maxCostUsd: 1 } });
    expect(run).toMatchObject({ state: 'exhausted', changed: false });
    expect(run.reason).toMatch(/^No candidate passed\. Spent \$1\.00 of \$1/);
    expect(run.usage.costUsd).toBe(1);
    expect((await project.pawl('rerun', run.id)).stderr).toContain('--max-cost');
    project.sh('touch "$OUT/more"');
    const again = await project.json('rerun', run.id, '--max-cost', '10');
    expect(again).toMatchObject({ state: 'success', turns: 2 });
    expect((await project.client.status(tries(again, 1).id)).lineage).toMatchObject([tries(run, 1)]);
  });

  it('hear what their run is told, and a doubt is put to a person once', async () => {
    const project = new Project();
    const agent = `cat >> "$OUT/prompts"; ${pauseAt('$PAWL_RUN_ID-$PAWL_TURN')}`;
    const run = await project.start({ agent, candidates: 2, gate: 'false' });
    const both = [1, 2].map((number) => tries(run, number));
    for (const { id } of both) await project.reached(`${id}-1`);
    await project.pawl('steer', run.id, 'Use tabs.');
    await project.pawl('pause', run.id);
    for (const { id } of both) project.release(`${id}-1`);
    for (const each of [run, ...both]) await project.until(each, { state: 'paused' });
    await project.pawl('resume', run.id);
    for (const { id } of both) await project.reached(`${id}-2`);
    expect(project.out('prompts').match(/Use tabs\./g)).toHaveLength(2);
    await project.pawl('cancel', run.id);
    for (const each of [run, ...both]) await project.until(each, { state: 'cancelled' });

    const doubted = await project.run({
      agent: 'echo New. > README.md',
      candidates: 2,
      gate: 'grep New README.md',
      confirm: { checks: ['README.md'] },
      stop: { maxTurns: 1 },
    });
    expect(doubted).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining(`${doubted.id} --vouch`),
    });
    expect(await project.json('rerun', doubted.id, '--vouch')).toMatchObject({ state: 'success' });
  });
});
