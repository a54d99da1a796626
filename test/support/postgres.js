/**
 * A real PostgreSQL on loopback, which a test file starts on first use and ends with its last test.
 *
 *   const databases = useDatabases();
 *   describe.each(databases.dialects)('on %s', (dialect) => {
 *     test('…', async () => { const store = await databases.open(await databases.create(dialect)); });
 *   });
 */
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { afterAll, expect, onTestFinished } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { bareEnvironment, systemProgram } from './environment.js';
import { freePort } from './ports.js';
import { scratchDir } from './project.js';

const DEBIAN = '/usr/lib/postgresql';
export const PASSWORD = 'the-database-password';

/** Undefined when PostgreSQL is not installed. Debian keeps it off the PATH. */
export const POSTGRES =
  (existsSync(DEBIAN) ? readdirSync(DEBIAN) : [])
    .map((version) => join(DEBIAN, version, 'bin/postgres'))
    .findLast(existsSync) ?? systemProgram('postgres');

/** Whom to run a server as, if it refuses to run as root. */
export function serverUser() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
}

export class Postgres {
  #databases = 0;

  static async start() {
    const server = new Postgres();
    const dir = mkdtempSync(join(tmpdir(), 'pawl-postgres-'));
    const user = serverUser();
    if (user) chownSync(dir, user.uid, user.gid);
    Object.assign(server, {
      dir,
      port: await freePort(),
      options: { ...user, cwd: dir, env: bareEnvironment() },
    });
    writeFileSync(join(dir, 'password'), PASSWORD, { mode: 0o644 });
    const args = '-D data -U pawl --pwfile password -A scram-sha-256 -E UTF8 --no-sync'.split(' ');
    await promisify(execFile)(join(dirname(POSTGRES), 'initdb'), args, server.options);
    await server.up();
    return server;
  }

  up() {
    const settings = [
      'listen_addresses=127.0.0.1',
      'unix_socket_directories=',
      'fsync=off',
      'shared_buffers=16MB',
    ];
    const args = ['-D', 'data', '-p', String(this.port), ...settings.flatMap((setting) => ['-c', setting])];
    this.child = spawn(POSTGRES, args, { ...this.options, stdio: ['ignore', 'ignore', 'pipe'] });
    this.exited = once(this.child, 'exit');
    let log = '';
    return new Promise((resolve, reject) => {
      this.child.stderr.on('data', (text) => {
        log = (log + text).slice(-4000);
        if (log.includes('ready to accept connections')) resolve();
      });
      this.exited.then(() => reject(new Error(`PostgreSQL did not start:\n${log}`)));
    });
  }

  async down() {
    this.child.kill('SIGINT');
    await this.exited;
  }

  async remove() {
    await this.down();
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Turns TLS on for new connections. Gives the certificate's file, which is its own CA. */
  async offerTls() {
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=postgres -addext subjectAltName=IP:127.0.0.1 -keyout data/server.key -out data/server.crt';
    execFileSync('openssl', request.split(' '), { ...this.options, stdio: 'pipe' });
    await this.set('ssl', 'on');
    return join(this.dir, 'data/server.crt');
  }

  /** Changes a setting of the running server. */
  async set(name, value) {
    const ask = (text) => query(this.url('postgres'), text);
    await ask(`alter system set ${name} = '${value}'`);
    await ask('select pg_reload_conf()');
    await expect.poll(() => ask(`show ${name}`)).toEqual([{ [name]: value }]);
  }

  url(database) {
    return `postgres://pawl:${PASSWORD}@127.0.0.1:${this.port}/${database}`;
  }

  /** The URL of a new, empty database. */
  async createDatabase(options = '') {
    const name = `test_${++this.#databases}`;
    await query(this.url('postgres'), `create database ${name} ${options}`);
    return this.url(name);
  }
}

export async function query(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return client
    .query(text)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

/** Call at the top of a test file. */
export function useDatabases() {
  let started;
  const server = () => {
    started ??= Postgres.start();
    return started;
  };
  afterAll(async () => (await started)?.remove());
  return {
    dialects: POSTGRES ? ['sqlite', 'postgres'] : ['sqlite'],
    server,
    /** A new place for a store. */
    create: async (dialect) =>
      dialect === 'sqlite'
        ? join(scratchDir(), 'store.db')
        : { url: await (await server()).createDatabase() },
    /** It is closed when the test ends. */
    async open(place) {
      const store = await Store.open(place);
      onTestFinished(() => store.close());
      return store;
    },
  };
}
