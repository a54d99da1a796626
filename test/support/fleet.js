/**
 * A team's Temporal, PostgreSQL and git server, on loopback, and machines that share nothing else.
 *
 *   const fleet = new Fleet();
 *   await fleet.start(files);
 *   const worker = await fleet.worker('a', { labels: ['gpu'] });
 *   const laptop = fleet.clone();
 *   await laptop.run({ runsOn: ['gpu'], agent: '…', gate: '…' });
 */
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, inject, vi } from 'vitest';
import { Home } from '../../src/protocol/home.ts';
import { startTemporal } from '../../src/service/temporal-server.ts';
import { signal } from '../../src/system/owners.ts';
import { bareEnvironment } from './environment.js';
import { freePort } from './ports.js';
import { Postgres } from './postgres.js';
import { Project, scratchDir } from './project.js';

/** Unlike `expect.poll`, it also works in a hook. */
const eventually = (check) => vi.waitFor(check, { timeout: 100_000 });

export class Fleet {
  dir = scratchDir();
  machines = [];

  async start(files) {
    const { dir } = this;
    const options = {
      program: inject('temporal'),
      home: new Home(dir),
      owner: dir,
      env: bareEnvironment({ HOME: dir }),
    };
    const wanted = { temporal: await freePort(), temporalUi: await freePort() };
    [this.postgres, this.temporal] = await Promise.all([
      Postgres.start(),
      startTemporal({ ...options, log: pino({ level: 'silent' }) }, wanted),
    ]);
    this.env = {
      PAWL_DATABASE_URL: await this.postgres.createDatabase(),
      TEMPORAL_ADDRESS: `127.0.0.1:${this.temporal.ports.temporal}`,
    };

    this.gitPort = await freePort();
    this.remote = `git://127.0.0.1:${this.gitPort}/project.git`;
    this.scratchRemote = `git://127.0.0.1:${this.gitPort}/scratch.git`;
    mkdirSync(join(dir, 'git'));
    const author = new Project(files);
    author.sh(
      `git clone -q --bare . "${dir}/git/project.git" && git init -q --bare "${dir}/git/scratch.git"`,
    );
    await this.serveGit();
  }

  async serveGit() {
    const args = [
      '--listen=127.0.0.1',
      `--port=${this.gitPort}`,
      '--reuseaddr',
      '--export-all',
      '--enable=receive-pack',
    ];
    const options = { env: bareEnvironment(), stdio: 'ignore', detached: true };
    this.git = spawn('git', ['daemon', ...args, `--base-path=${join(this.dir, 'git')}`], options);
    await eventually(() =>
      execFileSync('git', ['ls-remote', this.remote], { env: options.env, stdio: 'pipe' }),
    );
  }

  stopGit() {
    if (this.git) signal(-this.git.pid, 'SIGKILL');
  }

  /** The remote's refs for a run, by their names under the run's. */
  refs(run) {
    const args = ['for-each-ref', '--format=%(refname:lstrip=3) %(objectname)', `refs/pawl/${run.id}/`];
    const text = execFileSync('git', args, {
      cwd: join(this.dir, 'git/project.git'),
      env: bareEnvironment(),
    });
    return Object.fromEntries(
      String(text)
        .trim()
        .split('\n')
        .map((line) => line.split(' ')),
    );
  }

  /** A machine with a home of its own, and no repository. */
  machine(env = {}) {
    const machine = new Project({}, { git: false });
    machine.home = join(machine.dir, 'pawl');
    Object.assign(machine.env, this.env, { PAWL_HOME: machine.home }, env);
    this.machines.push(machine);
    return machine;
  }

  /** A developer's machine, with a clone of the project. */
  clone(env) {
    const machine = this.machine(env);
    machine.sh(
      `git clone -q ${this.remote} . && git config user.name Test && git config user.email test@example.com`,
    );
    return machine;
  }

  /** Its commands see its name as `$WORKER`. */
  async worker(name, { labels = [], env = {} } = {}) {
    const machine = this.machine({ WORKER: name, ...env });
    const { printed, done } = machine.spawn([
      'worker',
      '--name',
      name,
      ...labels.flatMap((label) => ['--label', label]),
    ]);
    const failed = done.then(({ stderr }) =>
      Promise.reject(new Error(`The worker ${name} ended:\n${stderr}`)),
    );
    await Promise.race([failed, eventually(() => expect(printed.stdout).toContain("takes a fleet's runs"))]);
    return Object.assign(machine, { printed });
  }

  async stop() {
    await Promise.all(this.machines.map((machine) => machine.pawl('down')));
    this.stopGit();
    this.temporal?.child.stop();
    await Promise.all([this.postgres?.remove(), this.temporal?.child.exited]);
  }
}
