/** An npm registry on loopback. `packages` gives each name's versions, oldest first, as the text of their index.js. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { scratchDir, writeFiles } from './project.js';

export async function startRegistry(packages) {
  const replies = new Map();
  const server = createServer(({ url }, response) => {
    const reply = replies.get(decodeURIComponent(url));
    response.writeHead(reply ? 200 : 404).end(reply ?? '{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  for (const [name, sources] of Object.entries(packages)) {
    const versions = {};
    for (const [version, source] of Object.entries(sources)) {
      const cwd = scratchDir();
      const path = `/${name}/-/${version}.tgz`;
      writeFiles(cwd, {
        'package/package.json': JSON.stringify({ name, version }),
        'package/index.js': source,
      });
      replies.set(path, execFileSync('tar', ['-czf', '-', 'package'], { cwd }));
      versions[version] = { name, version, dist: { tarball: url + path } };
    }
    replies.set(
      `/${name}`,
      JSON.stringify({ name, versions, 'dist-tags': { latest: Object.keys(sources).at(-1) } }),
    );
  }
  return { url, close: () => server.close().closeAllConnections() };
}
