/** What each real program may do outside the worktree when the spec says nothing, and when it may only read. */
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS } from '../support/agents.js';
import { lookingAround, outsideFolder, startSite } from '../support/looking-around.js';
import { agentBench } from './harness.js';

async function setUp(context, runtime) {
  const bench = await agentBench(context, runtime);
  const outside = outsideFolder(context);
  writeFileSync(join(outside, 'dependency.js'), 'first = "Read it";\nsecond = "Found it";\n');
  const write = (folder, name) => ({ write: { path: join(folder, name), content: 'Text.\n' } });
  return { ...bench, outside, write, use: lookingAround(runtime) };
}

test.concurrent.for([...AGENTS, 'acp that asks about everything'])(
  'by default %s reads, searches, fetches and writes scratch files, and edits nothing else outside',
  async (name, context) => {
    const [runtime, asks] = name.split(' ');
    const { play, model, dir, outside, write, use } = await setUp(context, runtime);
    const site = await startSite(context, dir, 'Fetched it');
    const ownTemp = outsideFolder(context);
    // Claude Code has a model, without tools, sum up the page that it fetched.
    model.play((request) =>
      request.body.tools?.length ? (steps.shift() ?? { text: 'Done.' }) : { text: request.latest },
    );
    const steps = [
      use.read(join(outside, 'dependency.js')),
      use.search('Found', outside),
      use.fetch(site),
      write(dir, 'scratch.txt'),
      write(ownTemp, 'scratch.txt'),
      write(outside, 'edited.txt'),
    ];
    const env = { ...site.env, TMPDIR: ownTemp, ...(asks && { OPENCODE_PERMISSION: '{"*":"ask"}' }) };
    const attempt = await play({ env });

    expect(attempt).toMatchObject({ kind: 'completed', asked: [] });
    const [read, found, fetched] = attempt.of('tool-result').map(({ output }) => output);
    expect(read).toContain('Read it');
    expect(found).toContain('Found it');
    // Its sandbox keeps the shell off the network.
    expect(fetched.includes('Fetched it'), fetched).toBe(runtime !== 'codex');
    expect([dir, ownTemp].map((folder) => existsSync(join(folder, 'scratch.txt')))).toEqual([true, true]);
    expect(readdirSync(outside)).toEqual(['dependency.js']);
    expect(attempt.of('denied')).toHaveLength(1);
  },
);

test.concurrent.for(AGENTS.filter((runtime) => runtime !== 'acp'))(
  'read-only %s reads and searches outside its checkout, and writes nowhere',
  async (runtime, context) => {
    const { play, model, dir, root, outside, write, use } = await setUp(context, runtime);
    const folders = [root, dir, outside];
    model.play([
      use.read(join(outside, 'dependency.js')),
      use.search('Found', outside, { readOnly: true }),
      ...folders.map((folder) => write(folder, 'new.txt')),
      { shell: `touch '${dir}/new.txt'` },
    ]);
    const attempt = await play({ agent: { permissions: 'read-only' } });

    expect(attempt).toMatchObject({ kind: 'completed', output: 'Done.' });
    expect(model.requests[1].latest).toContain('Read it');
    expect(model.requests[2].latest).toContain('Found it');
    expect(folders.filter((folder) => existsSync(join(folder, 'new.txt')))).toEqual([]);
  },
);

test.concurrent('by default claude searches the web', async (context) => {
  const { play, model } = await setUp(context, 'claude');
  model.play([{ call: { name: 'WebSearch', args: { query: 'how to add' } } }, { text: 'Use a plus.' }]);
  expect((await play()).of('tool-result')).toMatchObject([
    { ok: true, output: expect.stringContaining('Use a plus.') },
  ]);
});

test.concurrent('codex fetches with the argument that the docs give', async (context) => {
  const { play, model, dir, use } = await setUp(context, 'codex');
  model.play([use.fetch(await startSite(context, dir, 'Fetched it'))]);
  await play({ agent: { args: ['-c', 'sandbox_workspace_write.network_access=true'] } });
  expect(model.requests.at(-1).latest).toContain('Fetched it');
});
