/** A throwaway home and repository, with the built CLI and the API of that home's service. */
import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { root } from './sources.js';

const REQUEST_PATIENCE_MS = 90_000;

export class Scratch {
  constructor(name) {
    this.dir = realpathSync(mkdtempSync(join(tmpdir(), `pawl-${name}-`)));
    [this.home, this.repo, this.out] = ['home', 'repo', 'out'].map((part) => join(this.dir, part));
    for (const dir of [this.home, this.repo, this.out]) mkdirSync(dir);
    const passed = Object.entries(process.env).filter(([key]) =>
      /^(PATH|HOME|XDG_CACHE_HOME|PAWL_TEMPORAL_BIN)$/.test(key),
    );
    this.env = {
      ...Object.fromEntries(passed),
      PAWL_HOME: this.home,
      PAWL_MAX_AGENTS: '64',
      OUT: this.out,
      GIT_CONFIG_GLOBAL: '/dev/null',
    };
    this.sh(`git init -q -b main && git config user.name Test && git config user.email test@example.com
      echo 'A project.' > README.md && git add -A && git commit -qm start`);
  }

  async up() {
    // Ports of its own: while it is down, another home could take the usual ones.
    const [api, temporal, temporalUi] = await freePorts(3);
    const [id, readToken, controlToken] = [4, 24, 24].map((size) => randomBytes(size).toString('hex'));
    const settings = { id, readToken, controlToken, ports: { api, temporal, temporalUi } };
    writeFileSync(join(this.home, 'settings.json'), JSON.stringify(settings), { mode: 0o600 });
    // With the caller's own environment, which an install of Temporal may need, but never with a server of theirs.
    const caller = Object.entries(process.env).filter(([key]) => !/^(TEMPORAL|PAWL)_/.test(key));
    const noProfile = { TEMPORAL_CONFIG_FILE: join(this.dir, 'temporal.toml') };
    Object.assign(this.env, noProfile);
    await this.pawl(['up'], { ...Object.fromEntries(caller), ...this.env });
  }

  sh(command) {
    return execFileSync('sh', ['-c', command], { cwd: this.repo, env: this.env, stdio: 'pipe' }).toString();
  }

  pawl(args, env = this.env) {
    return promisify(execFile)(process.execPath, [join(root, 'dist/cli.js'), ...args], {
      cwd: this.repo,
      env,
    });
  }

  /** Writes a file beside the repository. JSON is YAML, so this serves for specs and scripts. */
  write(name, value) {
    writeFileSync(join(this.dir, name), JSON.stringify(value));
    return join(this.dir, name);
  }

  get service() {
    return JSON.parse(readFileSync(join(this.home, 'service.json'), 'utf8'));
  }

  /** A POST if it has a body. Unlike the CLI, it starts no service. */
  async api(path, body) {
    const { url, controlToken } = this.service;
    const response = await fetch(`${url}/api/${path}`, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: { authorization: `Bearer ${controlToken}`, 'content-type': 'application/json' },
      signal: AbortSignal.timeout(REQUEST_PATIENCE_MS),
    });
    const { data, error } = await response.json();
    if (error) throw new Error(`${path}: ${error.message}`);
    return data;
  }

  start(spec) {
    return this.api('runs', { spec, cwd: this.repo, env: this.env });
  }

  async events(id) {
    for (const events = []; ; ) {
      const page = await this.api(`runs/${id}/events?limit=500&afterId=${events.at(-1)?.id ?? 0}`);
      if (page.length === 0) return events;
      events.push(...page);
    }
  }

  remove() {
    rmSync(this.dir, { recursive: true, force: true });
  }
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
