/** How long commands take to answer, and a run to reach its agent, beside `node -e 0`. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { median, onStage, show } from './stage.js';

await onStage({}, (stage) => {
  const repo = stage.repository('project', 1000);
  const mark = join(stage.dir, 'started');
  const spec = stage.spec('start', `touch '${mark}' done`, { verification: [{ run: 'test -e done' }] });
  const timed = (work) => () => {
    const started = performance.now();
    work();
    return performance.now() - started;
  };
  const toAgent = () => {
    const started = Date.now();
    stage.cli(repo, 'run', spec);
    return statSync(mark).mtimeMs - started;
  };
  const measures = {
    node: timed(() => stage.run(repo, process.execPath, '-e', '0')),
    up: toAgent,
    validate: timed(() => stage.cli(repo, 'validate', spec)),
    status: timed(() => stage.cli(repo, 'status', 'last')),
  };
  const rounds = Array.from({ length: 11 }, () => Object.values(measures).map((measure) => measure()));
  const [node, up, validate, status] = rounds[0].map((_, index) =>
    median(rounds.map((round) => round[index])),
  );
  const down = median(Array.from({ length: 5 }, () => stage.cli(repo, 'down') && toAgent()));
  const ratio = (ms, to) => `${ms.toFixed(0)} ms: ${(ms / to).toFixed(1)}×`;
  show('node -e 0', `${node.toFixed(0)} ms`);
  show("pawl run to the agent's start, service up", ratio(up, node), '15×');
  show('The same, service down', `${ratio(down, up)} that`, '5×');
  show('pawl validate', ratio(validate, node), '6×');
  show('pawl status', ratio(status, node), '6×');
});
