import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.js';

const SHELL = 'plantedInTheShell-4f9a';
const FILE = 'plantedInTheEnvFile-77c1';
const COPIED = 'plantedInACopy-1b2d';
const KEY = `ghp_${'plantedAsAKey0'.repeat(3)}`;

/** In the clear, or in base64 at any of its three alignments, as payloads and `.pawl-run` files are stored. */
function spellingsOf(word) {
  const base64 = (skip) => Buffer.from(word.slice(skip, skip + 6)).toString('base64');
  return [word, ...[0, 1, 2].map(base64)];
}

/** A delivery brings a secret of the envFile, and a key. Gives what can be read of it. */
async function throughWebhook(project) {
  const { client } = project;
  const webhook = {
    secretEnv: 'DB_PASSWORD',
    key: 'body.text',
    inputs: { text: 'body.text', count: 'body.count' },
  };
  const spec = project.spec(
    {
      trigger: { webhook },
      inputs: { text: {}, count: { type: 'number' } },
      envFile: 'secrets.env',
      agent: `echo "$PAWL_INPUT_TEXT" >> "${project.outDir}/hooked"`,
      gate: 'false',
      stop: { maxTurns: 1 },
    },
    'hooked.yaml',
  );
  await client.loops.apply({ paths: [spec], cwd: project.repo });
  const deliver = async (payload) => {
    const body = JSON.stringify(payload);
    const headers = {
      'x-hub-signature-256': `sha256=${createHmac('sha256', FILE).update(body).digest('hex')}`,
    };
    return (await fetch(`${project.service.url}/hooks/hooked`, { method: 'POST', body, headers })).json();
  };
  const refused = await deliver({ text: 'A number is wrong.', count: KEY });
  const [{ problem }] = await client.loops.list();
  expect(problem).toMatch(/refused: The input .count./);

  const { runId: id } = (await deliver({ text: `${FILE} and ${KEY}`, count: 1 })).data;
  await expect.poll(() => client.list({ loop: 'hooked' })).toMatchObject([{ id, state: 'exhausted' }]);
  // It never had the true values, so no rerun asks for them.
  const second = await client.rerun(id, { from: '1/check' });
  await client.wait(second.id);
  await client.wait((await client.rerun(second.id, { from: '1/check' })).id);
  expect(project.lines('hooked')).toEqual(['[secret] and [secret]']);
  return JSON.stringify([refused, problem, await allOf(project, { id })]);
}

/** A loop hands its secret input on to a child. Gives what can be read of the two. */
async function throughChild(project) {
  const inputs = { note: { type: 'string' } };
  const agent = 'echo "$PAWL_INPUT_NOTE" | tee -a "$OUT/child"; touch done';
  project.spec({ inputs, goal: 'Mind {{ inputs.note }}.', agent, gate: 'test -e done' }, 'child.yaml');
  const steps = [{ loop: 'child.yaml', inputs: { note: 'also {{ inputs.note }}' } }];
  const parent = await project.run({ inputs, steps, gate: 'test -e done' }, '--input', `note=${SHELL}`);
  expect(parent.state).toBe('success');
  expect(project.lines('child')).toEqual([`also ${SHELL}`]);
  const [child] = await project.client.list({ parent: parent.id });
  expect((await project.client.outline(child.id)).inputs).toEqual({ note: 'also [secret]' });
  await expect(project.client.rerun(child.id, { from: '1' })).rejects.toThrow(/Set PAWL_INPUT_NOTE/);
  return JSON.stringify([await allOf(project, parent), await allOf(project, child)]);
}

async function allOf(project, run) {
  const { client } = project;
  const read = [client.logPage(run.id, { afterId: 0 }), client.outline(run.id), client.evidence(run.id)];
  return [...(await Promise.all(read)), project.history(run).text];
}

test('a planted secret is found nowhere in the store, the logs, the history or an export', async () => {
  const project = new Project({ '.gitignore': '.env\n' }, { ownService: true });
  const listening = { PAWL_LISTEN: '127.0.0.1', PAWL_ALLOWED_HOSTS: 'pawl.test', PAWL_LOG_LEVEL: 'trace' };
  const { url, readToken, controlToken } = JSON.parse(
    (await project.spawn(['up', '--json'], { env: listening }).done).stdout,
  );
  const headers = { host: 'pawl.test', origin: 'https://pawl.test', authorization: `Bearer ${readToken}` };
  const [behindProxy] = await once(get(`${url}/api/health`, { headers }), 'response');
  expect(behindProxy.resume().statusCode).toBe(200);

  Object.assign(project.env, { SERVICE_TOKEN: SHELL, ORDINARY: KEY, HEADER: `Bearer ${controlToken}` });
  project.write({
    '.env': `COPIED_SECRET=${COPIED}\n`,
    '../secrets.env': `DB_PASSWORD=${FILE}\nAPI=${readToken}\n`,
  });
  const all = 'echo "$SERVICE_TOKEN $DB_PASSWORD $ORDINARY $PAWL_INPUT_NOTE $(cat .env)"';
  const agent = `
    env >> $OUT/env; cat >> $OUT/prompts
    ${all}; ${all} > .pawl-run/NOTES.md; ${all} > work.txt; printf '\\377%s' "$SERVICE_TOKEN" > .pawl-run/binary
    for secret in "$SERVICE_TOKEN" "$ORDINARY"; do
      printf ' %.9s' "$secret"; sleep 0.2; echo "$secret" | cut -c10-
    done
    if [ "$PAWL_TURN.$PAWL_ATTEMPT" = 1.1 ]; then ${all} >&2; exit 1; fi
    if [ "$PAWL_TURN" = 2 ]; then ${all} > .pawl-run/BLOCKED.md; fi`;
  const spec = {
    goal: 'Mind {{ inputs.note }}.',
    inputs: { note: { type: 'string' } },
    envFile: 'secrets.env',
    passEnv: ['SERVICE_TOKEN', 'ORDINARY'],
    workspace: { copy: ['.env'], setup: all, allowSecrets: ['work.txt'] },
    agent,
    verification: [
      {
        name: 'check',
        run: `env >> $OUT/env; echo FAILED; ${all} | grep --color=always InThe; test $PAWL_TURN = 1`,
      },
      { approval: 'Is this right? {{ inputs.note }}' },
    ],
  };
  const run = await project.start(spec, '--input', `note=use ${KEY}`);
  await project.until(run, { state: 'waiting' });
  await project.client.steer(run.id, { text: `Try ${FILE}.` });
  await project.client.reject(run.id, { message: `Not ${SHELL}, nor ${KEY}.` });
  expect(await project.client.wait(run.id)).toMatchObject({
    state: 'blocked',
    reason: expect.stringContaining('[secret] [secret]'),
  });

  // The run itself had the true values, and never a token.
  expect(project.out('prompts')).toContain(`Mind use ${KEY}.`);
  expect(project.out('env')).toContain(`PAWL_INPUT_NOTE=use ${KEY}`);
  expect(project.out('env')).not.toMatch(/pawl_(read|control)_/);
  await expect(project.client.rerun(run.id)).rejects.toThrow(/Set PAWL_INPUT_NOTE/);

  const exported = await project.json('export', run.id, '-o', join(project.outDir, 'bundle.json'));
  expect(exported).toMatchObject({ replayable: true, omitted: [] });
  expect(JSON.parse(project.out('bundle.json')).patches[0].patch).toContain('+[secret] [secret] [secret]');
  const said = (await project.events(run, 'message.delta')).map(({ text }) => text).join('');
  expect(said).toContain(' [secret]\n [secret]\n');
  const history = project.history(run).text;
  const [hooked, handedOn] = await Promise.all([throughWebhook(project), throughChild(project)]);
  await project.pawl('gc');
  await project.pawl('down');

  // Only the worktree, which is the agent's own, may hold them.
  const stored = readdirSync(project.home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.startsWith(join(project.home, 'worktrees')));
  expect(stored).toEqual(
    expect.arrayContaining(
      ['store.db', 'temporal.db', 'service.log'].map((name) => join(project.home, name)),
    ),
  );
  const places = {
    said,
    history,
    hooked,
    handedOn,
    bundle: project.out('bundle.json'),
    ...Object.fromEntries(stored.map((path) => [path, readFileSync(path, 'latin1')])),
  };
  const words = ['plantedIn', 'plantedAs', 'TheShell-4f9a'].flatMap(spellingsOf);
  const found = Object.entries(places).flatMap(([place, text]) =>
    words
      .filter((word) => text.includes(word))
      .map((word) => `${place}: ${text.substr(text.indexOf(word) - 80, 160)}`),
  );
  expect(found).toEqual([]);
  expect(places[join(project.home, 'service.log')]).not.toMatch(/pawl_(read|control)_/);
});
