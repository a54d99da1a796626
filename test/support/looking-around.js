/** Replies with which the scripted model looks around as a real one does, each with its program's own tool. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { join } from 'node:path';

const call = (name, args) => ({ call: { name, args } });

const SHELL = {
  read: (path) => ({ shell: `cat '${path}'` }),
  search: (pattern, path) => ({ shell: `grep -rn '${pattern}' '${path}'` }),
  fetch: ({ url }) => ({ shell: `node -e "fetch('${url}').then((page) => page.text()).then(console.log)"` }),
};

const OPENCODE = {
  read: (filePath) => call('read', { filePath }),
  search: (pattern, path) => call('grep', { pattern, path }),
  fetch: ({ url }) => call('webfetch', { url, format: 'text' }),
};

const TOOLS = {
  claude: {
    read: (file_path) => call('Read', { file_path }),
    search: (pattern, path) => call('Grep', { pattern, path, output_mode: 'content' }),
    // It turns http into https.
    fetch: ({ secureUrl }) => call('WebFetch', { url: secureUrl, prompt: 'What does it say?' }),
  },
  codex: SHELL,
  pi: {
    ...SHELL,
    read: (path) => call('read', { path }),
    // It has `grep` only in place of its shell.
    search: (pattern, path, { readOnly } = {}) =>
      readOnly ? call('grep', { pattern, path }) : SHELL.search(pattern, path),
  },
  opencode: OPENCODE,
  acp: OPENCODE,
};

export const lookingAround = (runtime) => TOOLS[runtime];

/** A folder that is in neither a worktree nor the temporary folder, as a dependency's is. */
export function outsideFolder({ onTestFinished }) {
  const folder = realpathSync(mkdtempSync('/var/tmp/pawl-outside-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** One page on loopback, with and without TLS. `env` makes an agent trust its certificate. */
export async function startSite({ onTestFinished }, dir, text) {
  const [key, cert] = ['site.key', 'site.crt'].map((name) => join(dir, name));
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=site -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const serve = (_, response) => response.writeHead(200, { 'content-type': 'text/plain' }).end(text);
  const listen = async (scheme, server) => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return `${scheme}://127.0.0.1:${server.address().port}/`;
  };
  const identity = { key: readFileSync(key), cert: readFileSync(cert) };
  return {
    url: await listen('http', createServer(serve)),
    secureUrl: await listen('https', createSecureServer(identity, serve)),
    env: { NODE_EXTRA_CA_CERTS: cert },
  };
}
