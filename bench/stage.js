/** A scratch home with a service of its own, and repositories to run loops in, in an environment built from nothing. */

import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PawlClient } from '../dist/library.js';
import { Scratch } from '../scripts/scratch.js';

export const CLI = join(import.meta.dirname, '../dist/cli.js');

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export function show(measure, result, target) {
  console.log(`${measure.padEnd(44)} ${result}${target ? `  (target: ${target})` : ''}`);
}

export async function until(condition, everyMs = 500) {
  while (!(await condition())) await sleep(everyMs);
}

export async function onStage(settings, work) {
  const stage = new Stage(settings);
  console.log(`\n${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
  try {
    await stage.up();
    stage.restart();
    await work(stage);
  } finally {
    stage.cli(stage.dir, 'down');
    rmSync(stage.dir, { recursive: true, force: true });
  }
}

/** Its own, and that of its children which have ended. */
function cpuTimes(file) {
  const ticks = readFileSync(file, 'utf8').split(') ')[1].split(' ').slice(11, 15).map(Number);
  return [(ticks[0] + ticks[1]) * 10, (ticks[2] + ticks[3]) * 10];
}

class Stage extends Scratch {
  constructor(settings) {
    super('bench');
    Object.assign(this.env, { PAWL_MAX_AGENTS: '' }, settings);
  }

  run(cwd, program, ...args) {
    return execFileSync(program, args, { cwd, env: this.env, stdio: 'pipe', maxBuffer: 2 ** 30 }).toString();
  }

  cli(cwd, ...args) {
    return this.run(cwd, process.execPath, CLI, ...args);
  }

  restart() {
    for (const command of ['down', 'up']) this.cli(this.dir, command);
  }

  get client() {
    return new PawlClient({ url: this.service.url, token: this.service.controlToken });
  }

  repository(name, files) {
    const repo = join(this.dir, name);
    for (let index = 0; index < files; index++) {
      const folder = join(repo, `dir${Math.floor(index / 50)}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `file${index}.txt`), `line ${index}\n`.repeat(20));
    }
    const settings =
      'git config user.name bench && git config user.email bench@localhost && git config gc.auto 0';
    this.run(repo, 'sh', '-c', `git init -q && ${settings} && git add -A && git commit -qm start`);
    return repo;
  }

  spec(name, agent, rest) {
    return this.write(`${name}.json`, {
      goal: 'Count the turns.',
      agent: { runtime: 'command', run: agent },
      ...rest,
    });
  }

  /** The service's main process and all below it. CPU time and peak memory come from /proc, so this needs Linux. */
  processes() {
    const rows = this.run(this.dir, 'ps', '-A', '-ww', '-o', 'pid=,ppid=,args=')
      .trim()
      .split('\n')
      .map((line) => line.trim().split(/ +/));
    const below = (id) =>
      rows.filter(([, parent]) => parent === id).flatMap((row) => [row, ...below(row[0])]);
    const id = String(this.service.pid);
    return [rows.find(([pid]) => pid === id), ...below(id)].flatMap(([pid, , ...args]) => {
      try {
        const status = readFileSync(`/proc/${pid}/status`, 'utf8');
        const megabytes = (field) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;
        const [cpuMs, childrenMs] = cpuTimes(`/proc/${pid}/stat`);
        return {
          command: args.join(' '),
          mb: megabytes('VmRSS'),
          peakMb: megabytes('VmHWM'),
          cpuMs,
          childrenMs,
          mainThreadMs: cpuTimes(`/proc/${pid}/task/${pid}/stat`)[0],
        };
      } catch {
        return [];
      }
    });
  }

  worker() {
    return this.processes().find(({ command }) => command.includes('worker.js'));
  }
}
