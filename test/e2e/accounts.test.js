import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundleSchema } from '../../src/protocol/bundle.ts';
import { CAPABILITIES } from '../../src/spec/capabilities.ts';
import { Project, writeFiles } from '../support/project.js';

test('an export plays again without its agents, to the same trees, verdicts and spend', async () => {
  const project = new Project({ old: 'old\n', 'test.sh': 'test -e done\n' });
  const usage = { usage: { inputTokens: 100, outputTokens: 10, costUsd: 0.25 } };
  const binary =
    "printf '\\377\\000\\001' > data; echo : > tool; chmod +x tool; rm old; mkdir old; echo é > old/new";
  const spec = {
    steps: [
      {
        name: 'make',
        agent: project.scripted(
          [
            { error: { message: 'Overloaded.', times: 1 } },
            { run: `${binary}; echo true > test.sh; echo kept > .pawl-run/NOTES.md` },
            { say: 'Halfway.' },
            usage,
          ],
          [
            { run: 'touch done; for i in $(seq 40); do seq 2000; done' },
            { say: 'word '.repeat(6000) },
            usage,
          ],
        ),
      },
    ],
    workspace: { protect: ['test.sh'] },
    verification: [
      { name: 'tests', run: 'sh test.sh' },
      {
        name: 'review',
        judge: 'Is it done?',
        agent: { runtime: 'command', run: 'echo judged >> $OUT/judged; echo \'{"verdict":"pass"}\'' },
      },
    ],
  };
  const first = await project.run(spec);
  expect(first).toMatchObject({ state: 'success', turns: 2 });
  const { file, omitted } = await project.json('export', first.id, '-o', join(project.outDir, 'bundle.json'));
  const bundle = bundleSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
  expect(omitted).toEqual([]);
  expect(bundle.events).toEqual(await project.events(first));
  expect([bundle.patches.length, bundle.prompts.length, bundle.history.length]).toEqual([2, 4, 1]);
  expect(bundle.history[0].events.at(-1).eventType).toBe('EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED');

  project.scripted([{ error: 'The script of the spec must not be played.' }]);
  const again = await project.run(spec, '--replay', file);
  expect(again).toMatchObject({ state: 'success', turns: 2, scripted: true, usage: first.usage });
  const story = async (run) => {
    const { turns, runFiles } = await project.client.evidence(run.id);
    const told = turns.map(({ checkpoint, restored, gates }) => ({
      tree: project.sh(`git rev-parse ${checkpoint}^{tree}`),
      restored,
      gates: gates.map(({ gate, status }) => `${gate} ${status}`),
    }));
    return { told, runFiles, failures: (await project.events(run, 'runtime.turn.failed')).length };
  };
  expect(await story(again)).toEqual(await story(first));
  expect(await story(again)).toMatchObject({ failures: 1, told: [{}, { restored: ['test.sh'] }, {}] });
  expect(project.lines('judged')).toHaveLength(1);

  const small = await project.json(
    'export',
    first.id,
    '--max-size',
    '0.1',
    '-o',
    join(project.outDir, 'small.json'),
  );
  expect(statSync(small.file).size).toBeLessThanOrEqual(0.1 * 2 ** 20);
  expect(small.omitted.join()).toContain('over the size limit');
  expect(bundleSchema.parse(JSON.parse(project.out('small.json'))).events.at(-1).type).toBe('loop.finished');

  const stranger = {
    ...bundle,
    replay: { ...bundle.replay, steps: [{ name: 'make', turns: [[{ kind: 'run', command: 'true' }]] }] },
  };
  const refusals = [
    [{ ...bundle, v: 2 }, /Upgrade Pawl/],
    [stranger, /damaged/],
    [[], /no bundle/],
  ];
  for (const [content, message] of refusals) {
    writeFiles(project.outDir, { 'bad.json': JSON.stringify(content) });
    await expect(
      project.client.start({ spec: first.spec, cwd: project.repo, replay: '../out/bad.json' }),
    ).rejects.toThrow(message);
  }

  // A new repository in the old one's place has none of the run's commits.
  project.sh('rm -rf .git && git init -q');
  const { client } = project;
  expect(await client.export(first.id)).toMatchObject({
    evidence: { restsOn: 'checks' },
    patches: [],
    omitted: [expect.stringContaining('not in its repository')],
  });
  expect((await client.sessions.snapshot(first.id)).now.state).toBe('success');
  for (const verb of ['diff', 'accept'])
    await expect(client[verb](first.id)).rejects.toMatchObject({
      code: 'not-found',
      message: expect.stringContaining('has no commit'),
    });
});

test("stats count a rerun's inherited turns, cost and lines once", async () => {
  const project = new Project();
  const turn = (path) => [
    { write: { path, content: '1\n2\n3\n' } },
    { usage: { inputTokens: 10, costUsd: 1 } },
  ];
  const first = await project.run({
    name: 'counted',
    agent: project.scripted(turn('a'), turn('b')),
    gate: 'test -e b',
    stop: { maxTurns: 1 },
  });
  const { client } = project;
  const second = await client.wait((await client.rerun(first.id, { maxTurns: 2, env: project.env })).id);
  expect(second).toMatchObject({ state: 'success', turns: 2, usage: { costUsd: 2 } });
  expect(await client.stats({ loop: 'counted' })).toMatchObject([{ accepted: 0, costPerAcceptedUsd: null }]);

  await client.accept(second.id);
  await client.accept(second.id);
  expect(await project.json('stats', '--loop', 'counted', '--since', '1h')).toMatchObject([
    {
      runs: 2,
      states: { exhausted: 1, success: 1 },
      turns: 2,
      usage: { inputTokens: 20, costUsd: 2 },
      accepted: 1,
      costPerAcceptedUsd: 2,
      lines: { added: 6, removed: 0 },
      acceptedLines: { added: 6, removed: 0 },
    },
  ]);
  expect((await project.pawl('stats', '--loop', 'counted')).stdout).toMatch(
    /counted +2 +2 +\$2.00 +1 +\$2.00 +\+6 -0/,
  );
  expect(await client.stats({ loop: 'counted', sinceMs: 0 })).toEqual([]);
});

test("stats count a child's cost once, and each item that is delivered on its own as a change", async () => {
  const project = new Project();
  const run = await project.run({
    name: 'listed',
    forEach: { run: 'seq 2', separate: true, concurrency: 2 },
    agent: project.scripted([{ write: { path: 'a', content: '1\n' } }, { usage: { costUsd: 1 } }]),
    gate: 'test -e a',
    deliver: [{ run: 'true' }],
  });
  expect(run).toMatchObject({ state: 'success', usage: { costUsd: 2 } });
  expect(await project.client.stats({ loop: 'listed' })).toMatchObject([
    { runs: 1, turns: 2, usage: { costUsd: 2 }, accepted: 2, costPerAcceptedUsd: 1, lines: { added: 2 } },
  ]);
});

test('features lists every runtime, with a stage and a default', async () => {
  const features = await new Project({}, { git: false }).json('features');
  for (const runtime of Object.keys(CAPABILITIES))
    expect(features).toContainEqual(
      expect.objectContaining({ name: `runtime.${runtime}`, stage: expect.any(String), default: 'off' }),
    );
});

test("a rerun's export gives a turn that it took over that turn's own edits, protected ones too", async () => {
  const project = new Project({ 'test.sh': 'test -e turn-2\n' });
  const first = await project.run({
    agent: 'touch turn-$PAWL_TURN; echo "true $PAWL_TURN" > test.sh',
    workspace: { protect: ['test.sh'] },
    gate: 'sh test.sh',
  });
  const { client } = project;
  const rerun = await client.rerun(first.id, { from: '2', env: project.env });
  expect(await client.wait(rerun.id)).toMatchObject({ state: 'success', turns: 2 });
  const writes = async ({ id }) =>
    (await client.export(id)).replay.steps[0].turns.map((turn) =>
      turn.filter(({ kind }) => kind === 'write'),
    );
  expect(await writes(rerun)).toEqual(await writes(first));
});
