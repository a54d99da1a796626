/** One machine whose store is in PostgreSQL, which goes away for longer than a query waits. */
import { expect, onTestFinished, test } from 'vitest';
import { agentEnvironment } from '../support/agents.js';
import { startModel } from '../support/model-server.js';
import { POSTGRES, useDatabases } from '../support/postgres.js';
import { idOf, isAlive, Project, pauseAt } from '../support/project.js';

const databases = useDatabases();

test.skipIf(!POSTGRES)(
  'what an agent spends while the database is away is counted once, though its worker dies',
  async () => {
    const postgres = await databases.server();
    const model = await startModel([{ shell: 'touch done' }]);
    onTestFinished(() => model.close());
    const project = new Project(undefined, { ownService: true });
    Object.assign(project.env, agentEnvironment('claude', model, project.dir), {
      PAWL_DATABASE_URL: await postgres.createDatabase(),
    });
    const spec = { agent: { runtime: 'claude', permissions: 'full' }, gate: 'test -e done' };
    const twoRequests = (await project.run(spec)).usage;
    expect(twoRequests).toMatchObject({ inputTokens: 200, outputTokens: 20 });
    expect(twoRequests.costUsd).toBeGreaterThan(0);

    model.play([
      { shell: pauseAt('outage') },
      { shell: `echo ${idOf('$$')} > "$OUT/pid"; ${pauseAt('never')}` },
      { shell: 'touch done' },
    ]);
    const run = await project.start(spec);
    await project.reached('outage');
    await project.until(run, { usage: { inputTokens: 100 } });
    await postgres.down();
    project.release('outage');
    await project.reached('never');
    await expect.poll(() => isAlive(project.out('pid')), { interval: 500 }).toBe(false);
    process.kill(project.processes().worker, 'SIGKILL');
    await postgres.up();
    await project.pawl('up');

    const { usage } = await project.until(run, { state: 'success', turns: 1 });
    expect(model.requests).toHaveLength(6);
    expect(usage).toMatchObject({ inputTokens: 400, outputTokens: 40 });
    expect(usage.costUsd).toBeCloseTo(2 * twoRequests.costUsd, 8);
    expect(await project.events(run, 'runtime.thread.resumed')).toHaveLength(1);
  },
);
