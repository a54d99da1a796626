import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { agentProject } from '../support/agent-project.js';
import { agentEnvironment } from '../support/agents.js';
import { addRemote, startGitHub } from '../support/github.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';
import { judging } from '../support/ready-loop.js';

const command = (run) => ({ runtime: 'command', run });
const ended = { endedAt: expect.any(String) };

function scripted(project, name, ...turns) {
  writeFiles(project.dir, { [name]: stringify({ turns }) });
  return { runtime: 'scripted', script: name };
}

async function changes(project, run) {
  const events = await project.events(run, 'loop.agent.changed');
  return events.map(({ turn, step, to, cause }) => `${turn} ${step}: ${to}, as ${cause}`);
}

describe('a list of agents', () => {
  it('hands half-done work over on a limit, through a kill, and back to the same conversation', async () => {
    const project = new Project(undefined, { ownService: true });
    const first = scripted(
      project,
      'first.yaml',
      [
        { run: 'echo half > a.txt' },
        { error: { kind: 'usage-limit', message: 'Enough.', retryAfter: '1s' } },
      ],
      [{ run: 'echo end >> a.txt' }],
    );
    const second = `cat > "$OUT/prompt"; ${pauseAt('second')}; sleep 1; echo middle >> a.txt; echo I did the middle.`;
    const run = await project.start({
      agent: [{ runtime: 'codex', bin: 'no-such-program' }, first, command(second)],
      verification: [
        { name: 'check', run: 'grep -qx end a.txt' },
        {
          name: 'review',
          judge: 'Good?',
          agent: [
            scripted(project, 'judge.yaml', [
              { error: { kind: 'usage-limit', message: 'No.', retryAfter: '2h' } },
            ]),
            command(judging('true')),
          ],
        },
      ],
    });
    await project.reached('second');
    process.kill(project.processes().worker, 'SIGKILL');
    project.release('second');
    await expect
      .poll(() => project.client.status(run.id).catch(() => ({})), { timeout: 90_000 })
      .toMatchObject(ended);

    const done = await project.client.status(run.id);
    expect(done).toMatchObject({ state: 'success', turns: 2, confirmation: { status: 'confirmed' } });
    expect(project.sh(`git show ${done.branch}:a.txt`)).toBe('half\nmiddle\nend');
    expect(await changes(project, run)).toEqual([
      '1 work: scripted, as codex cannot run',
      '1 work: command, as scripted reached a usage limit',
      "2 work: scripted, as scripted's usage limit has had time to lift",
      '2 review: command, as scripted reached a usage limit',
    ]);
    expect(project.out('prompt')).toContain('Its unfinished changes are in the files');
    expect(await project.events(run, 'runtime.thread.resumed')).toHaveLength(1);
    const prompts = (await project.events(run, 'message.user')).map(({ text }) => text);
    expect(prompts.find((text) => text.includes('Since you last worked'))).toContain('I did the middle.');
    expect(project.sh(`git log ${done.branch}`)).toMatch(
      /Pawl-Agent: command\s+Pawl-Handover: scripted reached a usage limit/,
    );
    expect(project.history(run).labels).toContain('turn 2: work by scripted');
    const { turns } = await project.client.outline(run.id);
    expect(turns.slice(1).map(({ steps }) => steps[0].agent)).toEqual(['command', 'scripted']);
  });

  it('leaves one that stalled out for good, also in a rerun and when continued', async () => {
    const project = new Project();
    const run = await project.run({
      agent: [command('echo cheap >> "$OUT/ran"'), command('echo $PAWL_TURN >> turns')],
      gate: 'grep -qx 3 turns',
      stop: { stallAfter: 1, maxTurns: 2 },
    });
    expect(run).toMatchObject({ state: 'exhausted', turns: 2 });
    expect(await changes(project, run)).toEqual(['2 work: command (2), as command (1) stalled']);
    const again = await project.json('rerun', run.id, '--max-turns', '3');
    expect(again).toMatchObject({ state: 'success', turns: 3 });
    expect(await project.json('continue', again.id, '-m', 'More.')).toMatchObject({ state: 'success' });
    expect(project.lines('ran')).toEqual(['cheap']);
  });

  it('goes with each candidate, and changes one of the steps that run at once alone', async () => {
    const project = new Project();
    const looks = [
      { name: 'a', agent: command('echo "$PAWL_RUN_ID" >> "$OUT/looked"') },
      { name: 'b', agent: [command('false'), command('echo seen')] },
    ];
    const run = await project.run({
      agent: [command('false'), command('touch done')],
      candidates: 2,
      steps: [{ parallel: looks }, { name: 'work' }],
      gate: 'test -e done',
      retry: { maxRetriesPerStep: 0 },
    });
    expect(run).toMatchObject({ state: 'success' });
    const winner = { id: run.candidates.find(({ won }) => won).runId };
    expect(await changes(project, winner)).toEqual([
      '1 b: command (2), as command (1) spent its retries',
      '1 work: command (2), as command (1) spent its retries',
    ]);
    expect(project.lines('looked').filter((id) => id === winner.id)).toHaveLength(1);
  });

  it('is counted by agent: spend to who spent it, and a result to those whose work is in it', async () => {
    const project = new Project(undefined, { ownService: true });
    const agent = (name, ...turns) => {
      const paid = turns.map((actions) => [{ usage: { costUsd: 1 } }, ...actions]);
      return scripted(project, `${name}.yaml`, ...paid);
    };
    const limit = { error: { kind: 'usage-limit', message: 'No.', retryAfter: '2h' } };
    const rows = async (loop) => {
      const all = await project.json('stats', '--by', 'agent', '--loop', loop);
      return Object.fromEntries(all.map((row) => [row.agent, row]));
    };
    const accepted = async (name, spec) => {
      const run = await project.run({ name, gate: `test -e ${name}`, ...spec });
      expect(await project.pawl('accept', run.id)).toMatchObject({ code: 0 });
      return rows(name);
    };

    const judge = agent('judge', [{ say: '{"verdict":"pass"}' }]);
    expect(
      await accepted('shared', {
        agent: [agent('a', [{ run: 'touch half' }], [limit]), command('touch shared')],
        verification: [{ run: 'test -e shared' }, { judge: 'Good?', agent: judge }],
      }),
    ).toMatchObject({
      scripted: {
        runs: 1,
        turns: 1,
        successes: 0.5,
        accepted: 0.5,
        costPerAcceptedUsd: 4,
        judging: { costUsd: 1 },
      },
      command: { runs: 1, turns: 1, successes: 0.5, accepted: 0.5, costPerAcceptedUsd: null, unpriced: 1 },
    });
    expect(
      await accepted('stall', { agent: [agent('b', []), command('touch stall')], stop: { stallAfter: 1 } }),
    ).toMatchObject({
      scripted: { runs: 1, successes: 0, accepted: 0, usage: { costUsd: 1 } },
      command: { successes: 1, accepted: 1 },
    });
    const slow = agent('c', [{ run: 'touch "$OUT/began"; sleep 600' }]);
    const fast = command('until test -e "$OUT/began"; do sleep 0.1; done; touch race');
    expect(await accepted('race', { candidates: [slow, fast] })).toMatchObject({
      scripted: { runs: 0, outraced: 1, accepted: 0, usage: { costUsd: 1 } },
      command: { runs: 1, successes: 1, turns: 1, accepted: 1 },
    });
    expect((await project.pawl('stats', '--by', 'agent')).stdout).toMatch(/scripted +2 +0\.5 +1 +2 +\$4\.00/);
  });

  it('has a real program take over from one that is not logged in: the list, the work and the second opinion', async () => {
    const script = ({ body, afterTool, text }) => {
      if (body.messages) return { error: 'auth' };
      if (text.includes('# Your verdict')) return { text: '{"verdict":"pass"}' };
      if (text.includes('Name the chores.')) return { text: '["sweep"]' };
      const shell = 'echo "key=${ANTHROPIC_API_KEY:-none}" > a.txt; echo "test -e a.txt" > check.sh';
      return afterTool ? { text: 'Done.' } : { shell };
    };
    const { project, model } = await agentProject('claude', script, { 'check.sh': 'test -e b.txt\n' });
    Object.assign(project.env, agentEnvironment('codex', model, project.dir));
    // The usual dummy is too short to count as a secret.
    project.env.ANTHROPIC_API_KEY = 'dummy-7f3a9c1e5b2d8f604a1c';
    const run = await project.run({
      agent: ['claude', { runtime: 'codex', price: { input: 1000, output: 0 } }],
      forEach: { prompt: 'Name the chores.' },
      gate: 'sh check.sh',
    });
    expect(run, run.reason).toMatchObject({ state: 'success', usage: { costUsd: 0.4 } });
    expect(project.sh(`git show ${run.branch}:a.txt`)).toBe('key=none');
    expect(await changes(project, run)).toEqual(['0 items: codex, as claude is not logged in']);
    const [item] = await project.json('list', '--parent', run.id);
    expect(await changes(project, item)).toEqual([
      '1 work: codex, as claude is not logged in',
      '1 confirm: codex, as claude is not logged in',
    ]);
  });

  it("compares a score only with the same agent's score of the best work", async () => {
    const project = new Project({ worth: '50' });
    const scoring = (name, offset) =>
      `echo ${name} $(cat worth) >> "$OUT/scored"; echo "{\\"verdict\\":\\"pass\\",\\"score\\":$(($(cat worth) ${offset}))}"`;
    const run = await project.run({
      agent: 'cat worth >> "$OUT/from"; echo 60 55 70 65 130 | cut -d" " -f$PAWL_TURN > worth',
      verification: [
        {
          judge: 'Good?',
          score: { target: 95 },
          agent: [
            command(`test $PAWL_TURN -lt 2 || exit 1; ${scoring('kind', '+ 20')}`),
            command(scoring('harsh', '- 30')),
          ],
        },
        { name: 'other', judge: 'Sound?', agent: command(judging('true')) },
      ],
      retry: { maxRetriesPerStep: 0 },
    });
    expect(run).toMatchObject({ state: 'success', turns: 5 });
    // The third turn is kept, though its 40 is far below the 80 that the best had been given.
    expect(project.out('from')).toBe('5060\n60\n70\n70\n');
    expect(project.lines('scored').join()).toBe(
      'kind 50,kind 60,harsh 55,harsh 60,harsh 70,harsh 65,harsh 130',
    );
  });

  it('is replayed from an export, through a limit, a return and a stall', async () => {
    const project = new Project();
    const limit = { error: { kind: 'usage-limit', message: 'Enough.', retryAfter: '1s' } };
    const spec = {
      agent: [
        scripted(project, 'first.yaml', [limit], [{ run: 'echo 2 > n' }], [{ say: 'Stuck.' }]),
        command('sleep 1; echo $PAWL_TURN > n'),
      ],
      gate: 'grep -qx 4 n',
      stop: { stallAfter: 1 },
    };
    const run = await project.run(spec);
    expect(await changes(project, run)).toMatchObject(
      [/limit/, /lift/, /stalled/].map((why) => expect.stringMatching(why)),
    );
    const { file } = await project.json('export', run.id, '-o', `${project.outDir}/bundle.json`);
    const again = await project.run(spec, '--replay', file);
    expect([run, again]).toMatchObject(Array(2).fill({ state: 'success', turns: 4 }));
    expect((await changes(project, again)).map((line) => line[0])).toEqual(['1', '2', '4']);
    expect(project.sh(`git diff ${run.branch} ${again.branch}`)).toBe('');
  });

  it("says on the pull request who took over and why, without the runtime's words", async () => {
    const project = new Project();
    const github = await startGitHub(addRemote(project));
    Object.assign(project.env, github.env);
    const broke = scripted(project, 'broke.yaml', [
      { error: { kind: 'billing', message: 'Account 4711 is empty.' } },
    ]);
    const run = await project.run({
      agent: [broke, command('touch done')],
      gate: 'test -e done',
      deliver: [{ pullRequest: {} }],
    });
    expect(run).toMatchObject({ state: 'success' });
    expect(github.pulls[0].body).toContain('Turn 1, work: command took over, as scripted has no credit.');
    expect(github.pulls[0].body + project.sh(`git log --format=%B ${run.branch}`)).not.toContain(
      'Account 4711',
    );

    await project.run({
      name: 'list',
      forEach: { run: 'echo one; echo two' },
      agent: [broke, command('touch $PAWL_ITEM')],
      gate: 'test -e $PAWL_ITEM',
      deliver: [{ pullRequest: {} }],
    });
    expect(github.pulls[1].body).toMatch(
      /one, turn 1, work: command took over.*\n- two, turn 1, work: command/,
    );
  });
});
