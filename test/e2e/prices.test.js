/** Real agent programs, whose tokens are priced with no `agent.price`. */
import { expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';

const NEVER = { gate: 'false', memory: 'off', stop: { maxTurns: 1 } };
const usage = { input: 100_000, cached: 80_000, output: 1000 };

/** The program knows the model by its maker's name, and has no price for it. */
const unpriced = (file) => `sed -i.old -e 's/,"cost":{[^}]*}//g' -e 's/m1/gpt-5.5/g' ${file}`;

test.each([
  ['codex', {}, 'true'],
  ['pi', {}, unpriced('"$HOME"/.pi/agent/*.json')],
  ['opencode', {}, unpriced('"$HOME/.config/opencode/opencode.json"')],
  ['acp', { run: 'opencode acp' }, unpriced('"$HOME/.config/opencode/opencode.json"')],
])('%s is priced by the table, with cache reads at their rate', async (runtime, keys, prepare) => {
  const { project } = await agentProject(runtime, [{ text: 'Done.', usage }]);
  project.sh(prepare);
  const run = await project.run({ ...NEVER, agent: { runtime, ...keys }, stop: { maxCostUsd: 0.1 } });
  // In USD a million: 5 fresh, 0.50 read and 30 out.
  expect(run).toMatchObject({ state: 'exhausted', usage: { inputTokens: 100_000, costUsd: 0.17 } });
});

test('a model with no price works, and the run says which cap holds', async () => {
  const { project } = await agentProject('pi', [{ shell: 'touch done' }]);
  project.sh(`sed -i.old 's/,"cost":{[^}]*}//g' "$HOME/.pi/agent/models.json"`);
  const run = await project.run({ agent: { runtime: 'pi' }, gate: 'test -e done' });
  expect(run).toMatchObject({ state: 'success', usage: { costUsd: null, unpricedTokens: 220 } });
  expect(await project.notices(run)).toContain('No price is known for scripted/m1');
});

test.each(['claude-sonnet-4-5', undefined])(
  "claude's cost with the model %s is known as it streams, and outlasts SIGKILL",
  async (model) => {
    const { project, model: server } = await agentProject('claude', [
      { shell: 'true', usage },
      { usage, text: 'Done.' },
    ]);
    const spec = { ...NEVER, agent: { runtime: 'claude', model }, retry: { maxRetriesPerStep: 0 } };
    const two = (await project.run(spec)).usage.costUsd;

    server.play([{ shell: 'sleep 1; kill -9 $PPID', usage }]);
    const killed = await project.run(spec);
    expect(killed).toMatchObject({ state: 'failed', usage: { costUsd: expect.closeTo(two / 2, 8) } });
  },
);

test('what a classifier spends comes out of the same cap', async () => {
  const cost = { input: 100_000, output: 0 };
  const { project } = await agentProject('claude', ({ text }) =>
    text.includes('"decision"')
      ? { text: '{"decision":"allow"}', usage: cost }
      : { shell: 'touch a', usage: cost },
  );
  const agent = { runtime: 'claude', model: 'claude-sonnet-4-5', approvals: { otherwise: 'classify' } };
  const run = await project.run({ ...NEVER, agent, stop: { maxCostUsd: 1 } });
  // Each request costs $0.30, and the fourth crosses the cap.
  expect(run).toMatchObject({ state: 'exhausted', usage: { costUsd: expect.closeTo(1.2, 2) } });
});
