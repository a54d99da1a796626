import { expect, test } from 'vitest';
import { Project } from '../support/project.js';

const CHOSEN = 'chosen-'.repeat(5);

test('tokens that are replaced stay replaced, and take their browsers and streams with them', async () => {
  const project = new Project(undefined, { ownService: true });
  const send = (path, token, init) =>
    fetch(project.service.url + path, { headers: { authorization: `Bearer ${token}` }, ...init });
  const statuses = (...tokens) =>
    Promise.all(tokens.map(async (token) => (await send('/api/runs', token)).status));
  const signIn = async (secret) =>
    (await (await send('/sign-in', '', { method: 'POST', body: JSON.stringify({ secret }) })).json()).data
      ?.token;
  const up = (env) => project.spawn(['up'], { env }).done;

  const made = await project.json('up');
  await project.pawl('down');
  await up({ PAWL_CONTROL_TOKEN: CHOSEN });
  await project.pawl('down');
  await up();
  expect(await statuses(made.controlToken, CHOSEN, made.readToken)).toEqual([401, 200, 200]);

  project.env.COPY = CHOSEN;
  const run = await project.start({
    agent: 'echo "copy: $COPY" > "$OUT/env"; touch a',
    verification: [{ approval: 'Good?' }],
  });
  await project.until(run, { state: 'waiting' });
  expect(project.lines('env')).toEqual(['copy: ']);
  const follow = async (token) => {
    const response = await send(`/api/runs/${run.id}/stream`, token);
    expect(response.status).toBe(200);
    return { ended: response.text().catch(() => 'cut off') };
  };

  const [one, another] = [await signIn(CHOSEN), await signIn(CHOSEN)];
  expect(await signIn(one)).toBeUndefined();
  const [ofOne, ofToken] = [await follow(one), await follow(CHOSEN)];
  await send('/sign-out', one, { method: 'POST' });
  expect(await statuses(one, another, CHOSEN)).toEqual([401, 200, 200]);
  expect(await ofOne.ended).toBe('cut off');

  const ticket = (await project.json('open')).url.split('ticket=')[1];
  const following = project.spawn(['logs', run.id, '--follow']);
  await expect.poll(() => following.printed.stdout).toContain('Good?');
  expect(await project.json('tokens', 'replace')).toMatchObject({ code: 0 });
  const { readToken, controlToken } = await project.json('up');
  const all = [CHOSEN, made.readToken, another, readToken, controlToken];
  expect(await statuses(...all)).toEqual([401, 401, 401, 200, 200]);
  expect([await ofToken.ended, await signIn(ticket)]).toEqual(['cut off', undefined]);
  await project.json('approve', run.id);
  expect(await following.done).toMatchObject({ code: 0, stdout: expect.stringContaining('success') });

  await project.pawl('down');
  expect((await up({ PAWL_CONTROL_TOKEN: CHOSEN })).stderr).toContain('`pawl tokens replace` has replaced');
  await up();
  expect(await statuses(...all)).toEqual([401, 401, 401, 200, 200]);
});
