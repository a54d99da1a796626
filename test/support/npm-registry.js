/** An npm registry on loopback. `packages` gives each name's versions, oldest first, as the text of their index.js. A `token` makes it private. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { scratchDir, writeFiles } from './project.js';

export async function startRegistry(packages, { token } = {}) {
  const replies = new Map();
  const server = createServer(({ url, headers }, response) => {
    if (token && headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end('{}');
    const reply = replies.get(decodeURIComponent(url));
    response
      .writeHead(reply ? 200 : 404, url.endsWith('.tgz') ? {} : { 'content-type': 'application/json' })
      .end(reply ?? '{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  for (const [name, sources] of Object.entries(packages)) {
    const versions = {};
    for (const [version, source] of Object.entries(sources)) {
      const cwd = scratchDir();
      const path = `/${name}/-/${name.replace(/.*\//, '')}-${version}.tgz`;
      writeFiles(cwd, {
        'package/package.json': JSON.stringify({ name, version }),
        'package/index.js': source,
      });
      replies.set(path, execFileSync('tar', ['-czf', '-', 'package'], { cwd }));
      const shasum = createHash('sha1').update(replies.get(path)).digest('hex');
      versions[version] = { name, version, dist: { tarball: url + path, shasum } };
    }
    // Some managers wait until a version has been out for a while.
    const time = Object.fromEntries(Object.keys(sources).map((version) => [version, '2020-01-01T00:00:00Z']));
    replies.set(
      `/${name}`,
      JSON.stringify({ name, versions, time, 'dist-tags': { latest: Object.keys(sources).at(-1) } }),
    );
  }
  return { url, close: () => server.close().closeAllConnections() };
}
