/** A live run meets a new workflow by replay. CONTRIBUTING.md says what to do when this fails. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, makeTelemetryFilterString, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { PATHS } from '../../scripts/history-paths.js';
import { PROJECT } from '../support/environment.js';

const FOLDER = join(import.meta.dirname, 'histories');
const { version } = JSON.parse(readFileSync(join(PROJECT, 'package.json'), 'utf8'));
const files = readdirSync(FOLDER, { recursive: true }).filter((file) => file.endsWith('.json'));
const read = (file) => JSON.parse(readFileSync(join(FOLDER, file), 'utf8'));

test('this version has a history of each path, and of no other', () => {
  const recorded = new Set(readdirSync(join(FOLDER, version)).map((file) => file.split('.')[0]));
  expect([...recorded].sort()).toEqual(Object.keys(PATHS).sort());
});

test('every recorded history replays, and an altered one does not', async () => {
  // As if a workflow had once gone from setup to the agent, with no baseline.
  const altered = read(`${version}/success.json`);
  const types = altered.events.flatMap(
    (event) => event.activityTaskScheduledEventAttributes?.activityType ?? [],
  );
  types.find(({ name }) => name === 'runGate').name = 'runStep';

  const logging = { filter: makeTelemetryFilterString({ core: 'ERROR' }), forward: {} };
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: { logging },
  });
  const histories = [...files.map((file) => [file, read(file)]), ['altered', altered]].map(
    ([name, history]) => ({
      name,
      workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId,
      history,
    }),
  );
  const workflowBundle = { codePath: join(PROJECT, 'dist/workflow-bundle.js') };
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) errors.push(error);

  expect(errors).toHaveLength(histories.length);
  const failures = errors.flatMap((error, index) => (error ? `${histories[index].name}: ${error}` : []));
  expect(failures).toEqual([expect.stringMatching(/^altered: DeterminismViolationError.*runStep/s)]);
});
