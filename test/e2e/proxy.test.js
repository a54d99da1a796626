import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectTemporal } from '../../src/service/temporal-connection.ts';
import { addRemote, startGitHub } from '../support/github.js';
import { startHindsight } from '../support/hindsight.js';
import { Project } from '../support/project.js';
import { listen } from '../support/stand-in.js';

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

const forward = (port) => (incoming, response) => {
  const { method, headers, url } = incoming;
  const path = url.replace(/^http:\/\/[^/]+/, '');
  incoming.pipe(
    request({ host: '127.0.0.1', port, method, headers, path }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ),
  );
};

/** Only this proxy knows the names in `ports`, each of which is a server of the test's own. It notes all that it is asked for. */
async function startProxy(ports) {
  const asked = new Set();
  const note = (host, { headers }) => {
    asked.add(`${host} as ${atob(headers['proxy-authorization']?.split(' ')[1] ?? '')}`);
    return ports[host];
  };
  const server = createServer((incoming, response) => {
    const port = note(new URL(incoming.url).hostname, incoming);
    return port ? forward(port)(incoming, response) : response.writeHead(502).end();
  }).on('connect', (incoming, socket) => {
    const port = note(incoming.url.split(':')[0], incoming);
    if (!port) return socket.destroy();
    const onward = connect(port, '127.0.0.1');
    for (const end of [socket, onward]) end.on('error', () => [socket, onward].map((each) => each.destroy()));
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    return socket.pipe(onward).pipe(socket);
  });
  return { asked, url: `http://me:hush-hush@127.0.0.1:${await portOf(server)}` };
}

it('the forge, a webhook, memory, traces and a Temporal elsewhere are reached through the proxy, and nothing on loopback is', async () => {
  const project = new Project({ 'a.txt': 'old\n' }, { ownService: true });
  const github = await startGitHub(addRemote(project));
  const hindsight = await startHindsight();
  const posts = [];
  const sink = await listen(({ url, headers }, response) => {
    posts.push(`${url} ${headers['x-team'] ?? ''}`.trim());
    response.end();
  }, onTestFinished);
  project.sh(
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext subjectAltName=DNS:forge.test,DNS:chat.test,DNS:traces.test -keyout key -out cert',
    project.dir,
  );
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(project.dir, name)));
  const behindTls = (url) => portOf(createTlsServer({ key, cert }, forward(new URL(url).port)));
  const ports = {
    'forge.test': await behindTls(github.url),
    'chat.test': await behindTls(sink),
    'traces.test': await behindTls(sink),
    'memory.test': new URL(hindsight.url).port,
  };
  const proxy = await startProxy(ports);
  Object.assign(project.env, github.env, {
    https_proxy: proxy.url,
    HTTP_PROXY: proxy.url,
    NODE_EXTRA_CA_CERTS: join(project.dir, 'cert'),
    GITHUB_API_URL: 'https://forge.test/api/v3',
    CHAT_URL: 'https://chat.test/hook',
    PAWL_TRACES: '1',
    OTEL_EXPORTER_OTLP_ENDPOINT: 'https://traces.test',
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=shop',
    OTEL_BSP_SCHEDULE_DELAY: '100',
  });

  const run = await project.run({
    agent: 'echo new > a.txt',
    gate: 'grep new a.txt',
    memory: { backend: 'hindsight', url: 'http://memory.test' },
    deliver: ['pullRequest'],
    notify: [{ on: ['success'], webhookEnv: 'CHAT_URL' }],
  });
  expect(run.state).toBe('success');
  expect(github.pulls).toHaveLength(1);
  expect(hindsight.requests).not.toEqual([]);
  await expect.poll(() => [...new Set(posts)].sort()).toEqual(['/hook', '/v1/traces shop']);

  ports['temporal.test'] = project.service.temporalAddress.split(':')[1];
  onTestFinished(() => vi.unstubAllEnvs());
  const settings = { TEMPORAL_ADDRESS: 'temporal.test:7233', https_proxy: proxy.url, no_proxy: 'none.test' };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  const { connection, namespaceId } = await connectTemporal(null);
  await connection.close();
  expect(namespaceId).toMatch(/^[\da-f-]{36}$/);
  expect([...proxy.asked].sort()).toEqual(
    Object.keys(ports)
      .map((host) => `${host} as me:hush-hush`)
      .sort(),
  );
});
