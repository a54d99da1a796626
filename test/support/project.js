/**
 * A user's repository, and the built CLI run inside it.
 *
 *   const project = new Project({ 'a.txt': 'old' });
 *   const run = await project.run({ agent: 'echo new > a.txt', gate: 'grep new a.txt' });
 *   expect(run.state).toBe('success');
 *
 * `$OUT` is a folder outside the repository, where commands leave things for the test to read.
 */
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, inject, onTestFinished, TestRunner } from 'vitest';
import { stringify } from 'yaml';
import { PawlClient } from '../../src/client/client.ts';
import { readText } from '../../src/system/files.ts';
import { bareEnvironment, CLI } from './environment.js';

export function scratchDir() {
  return mkdtempSync(join(inject('root'), 'case-'));
}

export function writeFiles(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, { mode: String(content).startsWith('#!') ? 0o755 : 0o644 });
  }
}

/** Shell text that names a process, such as `$$`, to the test. In a sandbox its id means nothing outside, so its start goes with it. */
export function idOf(pid) {
  return `${pid}@$(cut -d" " -f22 /proc/${pid}/stat 2>/dev/null)`;
}

/** The id that the test knows such a process by. Undefined if it has gone. */
export function pidOf(id) {
  const [pid, start] = String(id).trim().split('@');
  if (!start) return Number(pid);
  const isIt = (each) =>
    readText(`/proc/${each}/stat`)?.split(' ')[21] === start &&
    new RegExp(`^NSpid:.*\\t${pid}$`, 'm').test(readText(`/proc/${each}/status`));
  return readdirSync('/proc').map(Number).filter(Boolean).find(isIt);
}

export function isAlive(id) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pidOf(id))], { stdio: 'pipe' })
      .toString()
      .trim()
      .startsWith('Z');
  } catch {
    return false;
  }
}

/** Shell text that waits until the test calls `project.release(name)`, having told `project.reached(name)`. */
export function pauseAt(name) {
  return `touch "$OUT/at-${name}"; until [ -e "$OUT/go-${name}" ]; do sleep 0.05; done`;
}

export class Project {
  cli = CLI;

  /** `ownService` gives it a home of its own, for tests that stop, kill or list. `git: false` makes a plain folder. */
  constructor(
    files = { 'README.md': 'A project.\n' },
    { ownService = false, git = true, name = 'repo' } = {},
  ) {
    this.dir = scratchDir();
    this.repo = join(this.dir, name);
    this.outDir = join(this.dir, 'out');
    this.home = join(inject('root'), 'homes', ownService ? basename(this.dir) : 'shared');
    this.env = bareEnvironment({
      HOME: join(this.dir, 'home'),
      OUT: this.outDir,
      PAWL_HOME: this.home,
      PAWL_TEMPORAL_BIN: inject('temporal'),
    });
    for (const dir of [this.repo, this.outDir, this.env.HOME]) mkdirSync(dir);
    if (ownService) onTestFinished(() => this.pawl('down'));
    this.write(files);
    if (!git) return;
    this.sh('git init -q -b main && git config user.name Test && git config user.email test@example.com');
    if (Object.keys(files).length > 0) this.commit();
  }

  write(files) {
    writeFiles(this.repo, files);
  }

  read(path) {
    return readFileSync(join(this.repo, path), 'utf8');
  }

  /** A file that a command wrote to `$OUT`; undefined if none did. */
  out(name) {
    return existsSync(join(this.outDir, name)) ? readFileSync(join(this.outDir, name), 'utf8') : undefined;
  }

  reached(name) {
    return expect.poll(() => this.out(`at-${name}`)).toBeDefined();
  }

  release(name) {
    writeFiles(this.outDir, { [`go-${name}`]: '' });
  }

  sh(command, cwd = this.repo) {
    return execFileSync('sh', ['-c', command], { cwd, env: this.env, stdio: 'pipe' }).toString().trimEnd();
  }

  commit() {
    this.sh('git add -A && git commit -qm work');
  }

  /** The paths in a commit. */
  files(commit) {
    return this.sh(`git -c core.quotePath=false ls-tree -r --name-only ${commit}`).split('\n');
  }

  /** Starts the CLI. `done` gives its exit code and what it printed. */
  spawn(args, { cwd = this.repo, env = {}, prefix = [] } = {}) {
    if (!inject('temporal')) throw new Error('A test that runs the CLI belongs to E2E in vitest.config.js.');
    const [program, ...rest] = [...prefix, process.execPath, this.cli, ...args];
    const child = spawn(program, rest, { cwd, env: { ...this.env, ...env } });
    const printed = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        printed[name] += text;
      });
    }
    const done = new Promise((resolve) => child.on('close', (code) => resolve({ code, ...printed })));
    return { child, printed, done };
  }

  pawl(...args) {
    return this.spawn(args).done;
  }

  /** What the command prints under --json, with its exit `code` and `stderr` beside an object's own fields. */
  async json(...args) {
    const { code, stdout, stderr } = await this.pawl(...args, '--json');
    if (stdout === '') throw new Error(`pawl ${args[0]} printed no JSON (exit ${code}):\n${stderr}`);
    const value = JSON.parse(stdout);
    return Array.isArray(value) ? value : { ...value, code, stderr };
  }

  /** Writes a spec outside the repository. `agent` may be a shell command, and `gate` is short for one `run` gate. */
  spec({ agent, gate, ...rest }, name = 'loop.yaml') {
    const spec = {
      goal: 'Make the gate pass.',
      agent: typeof agent === 'string' ? { runtime: 'command', run: agent } : agent,
      ...(gate && { verification: [{ name: 'check', run: gate }] }),
      ...rest,
      retry: { backoff: '1ms', ...rest.retry },
    };
    writeFiles(this.dir, { [name]: stringify(spec) });
    return join(this.dir, name);
  }

  /** The `agent` key for a script of these turns. */
  scripted(...turns) {
    writeFiles(this.dir, { 'script.yaml': stringify({ turns }) });
    return { runtime: 'scripted', script: 'script.yaml' };
  }

  run(spec, ...args) {
    return this.json('run', this.spec(spec), ...args);
  }

  /** If the test fails, it prints what the run has done by then. */
  async start(spec, ...args) {
    const run = await this.run(spec, '--detach', ...args);
    if (run.id && TestRunner.getCurrentTest())
      onTestFinished(async ({ task }) => {
        if (task.result.state === 'fail')
          console.error((await this.pawl('logs', run.id)).stdout.slice(-4000));
      });
    return run;
  }

  get service() {
    return JSON.parse(readFileSync(join(this.home, 'service.json'), 'utf8'));
  }

  get client() {
    return new PawlClient({ url: this.service.url, token: this.service.controlToken });
  }

  async events(run, type) {
    const events = [];
    for await (const event of this.client.events(run.id)) events.push(event);
    return type ? events.filter((event) => event.type === type).map((event) => event.data) : events;
  }

  /** Waits until the run has these fields, and gives it as it was then: by a second look the worker may have been killed. */
  async until(run, fields) {
    let seen;
    const look = async () => {
      seen = await this.client.status(run.id);
      return seen;
    };
    await expect.poll(look).toMatchObject(fields);
    return seen;
  }

  /** The lines that commands have appended to a file in `$OUT`. */
  lines(name) {
    return (this.out(name) ?? '').split('\n').filter(Boolean);
  }

  /** The ids of the service's processes. */
  processes() {
    const { pid } = this.service;
    const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,args=']).toString();
    const child = (pattern) => Number(new RegExp(`^ *(\\d+) +${pid} .*${pattern}`, 'm').exec(table)?.[1]);
    return { service: pid, worker: child('worker.js'), temporal: child('start-dev') };
  }

  async notices(run) {
    return (await this.events(run, 'loop.notice')).map(({ message }) => message).join('\n');
  }

  /** Temporal's own CLI, against this project's service. */
  temporal(...args) {
    const all = [...args, '--address', this.service.temporalAddress, '--output', 'json'];
    const text = execFileSync(inject('temporal'), all, {
      env: this.env,
      stdio: 'pipe',
      maxBuffer: 2 ** 28,
    }).toString();
    return /^[[{]/.test(text) ? JSON.parse(text) : text;
  }

  /** Temporal's Reset, to the decision that scheduled what `label` names. */
  reset(run, label, ...flags) {
    const event = this.history(run).events.find((each) => each.userMetadata?.summary?.data.includes(label));
    const { workflowTaskCompletedEventId: id } =
      event.activityTaskScheduledEventAttributes ?? event.timerStartedEventAttributes;
    this.temporal(
      'workflow',
      'reset',
      '--workflow-id',
      run.id,
      '--event-id',
      id,
      '--reason',
      'test',
      ...flags,
    );
  }

  /** The latest execution's history, with payloads decoded, and the labels of its activities. */
  history(run) {
    const { events } = this.temporal('workflow', 'show', '--workflow-id', run.id);
    const decode = (key, value) =>
      key === 'data' && typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value;
    const decoded = JSON.parse(JSON.stringify(events), decode);
    const scheduled = decoded.filter((event) => event.activityTaskScheduledEventAttributes);
    return {
      events: decoded,
      text: JSON.stringify(decoded),
      labels: scheduled.map((event) => JSON.parse(event.userMetadata.summary.data)),
    };
  }
}
