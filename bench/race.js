/** Three candidates beside a run without any, with an agent that only waits. Rounds alternate, and medians are compared. */
import { median, onStage, show } from './stage.js';

const WAIT_S = 10;
const ROUNDS = 3;

await onStage({}, (stage) => {
  const repo = stage.repository('race', 1000);
  const time = (agent, more) => {
    const spec = stage.spec('race', agent, { verification: [{ run: 'test -e done' }], ...more });
    const started = performance.now();
    const run = JSON.parse(stage.cli(repo, 'run', spec, '--json'));
    if (run.state !== 'success') throw new Error(`The run went wrong: ${run.reason}`);
    return (performance.now() - started) / 1000;
  };
  // The first run also starts the service.
  time('touch done');
  const agent = `sleep ${WAIT_S}; touch done`;
  const [one, three] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    one.push(time(agent));
    three.push(time(agent, { candidates: 3 }));
  }
  const [a, b] = [median(three), median(one)];
  show(
    'Three candidates against one',
    `${a.toFixed(1)} s against ${b.toFixed(1)} s: ${(a / b).toFixed(2)}×`,
    '1.3×',
  );
});
