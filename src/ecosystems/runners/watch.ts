/**
 * Learns a command's tests by name, without a change to the command. The probes are copied to a
 * folder, and a line of shell before the command points three variables at it: NODE_OPTIONS and
 * PYTHONPATH, which load a probe into Node and Python, and PATH, which finds a stand-in for each
 * runner's program. That line runs inside any sandbox, and does nothing where the folder is out of reach.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Environment } from '../../protocol/home.ts';
import { readText } from '../../system/files.ts';
import { quote } from '../../system/supervisor.ts';
import { RUNNERS } from '../index.ts';
import { FAILED_ELSEWHERE, pastFailingTests } from './chain.ts';
import { readRecords } from './records.ts';
import type { Runner } from './runner.ts';
import type { TestResult } from './test-result.ts';

export interface Watched {
  /** For the probes. Nothing else may be in it. */
  folder: string;
  command: string;
  root: string;
  cwd: string;
  env: Environment;
  /** Asks runners not to stop at a failure. */
  keepGoing?: boolean;
}

export interface Watch {
  /** What to run in place of the command. */
  script: string;
  /** Whether this output is of a Node that could not read its probe, as in a sandbox of the command's own. */
  wasInTheWay(output: string): boolean;
  /** With `keepGoing`, before `finish`: whether a part of the command failed in which no test did. */
  failedElsewhere(): boolean;
  /** Call once, when the command has ended. Undefined if no known runner started. */
  finish(mask?: (text: string) => string): TestResult[] | undefined;
}

let probes: [string, string][] | undefined;

/** All that the probes write to. Linters, runners and reports of coverage pass over folders of these names. */
export function resultsIn(folder: string): string {
  return join(folder, 'node_modules', '__pycache__', 'results');
}

export function watchTests(watched: Watched): Watch {
  const { command, root, env, keepGoing } = watched;
  const results = resultsIn(watched.folder);
  const folder = dirname(results);
  for (const [path, text] of probeFiles()) lay(join(folder, path), text);
  for (const runner of RUNNERS)
    for (const program of runner.programs) {
      const isThere = env.PATH?.split(delimiter).some((dir) => existsSync(join(dir, program)));
      if (isThere) lay(join(folder, 'bin', program), standIn(folder, program, runner));
      else rmSync(join(folder, 'bin', program), { force: true });
    }
  const enter = join(folder, 'enter.sh');
  lay(enter, entrance({ ...watched, folder }));
  rmSync(results, { recursive: true, force: true });
  mkdirSync(results);
  if (keepGoing) writeFileSync(join(results, 'keep-going'), '');

  return {
    script:
      `if [ -w ${quote(results)} ]; then . ${quote(enter)}; fi; ` +
      (keepGoing ? pastFailingTests(command, results) : command),
    wasInTheWay: (output) =>
      output
        .split(folder)
        .slice(0, -1)
        .some((before) => /(Cannot find module|denied, open|resource:) ['"`]$/.test(before.slice(-30))),
    failedElsewhere: () => existsSync(join(results, FAILED_ELSEWHERE)),
    finish(mask = (text) => text) {
      const tests = readRecords(results, root, mask);
      rmSync(results, { recursive: true, force: true });
      return tests;
    },
  };
}

/** The build copies the folder, so it lies beside this code there too. */
function probeFiles(): [string, string][] {
  const source = fileURLToPath(new URL('probes', import.meta.url));
  probes ??= readdirSync(source, { recursive: true, encoding: 'utf8' })
    .filter((path) => /\.(cjs|py)$/.test(path))
    .map((path) => [path, readFileSync(join(source, path), 'utf8')]);
  return probes;
}

/** Writes only what differs, which after a run's first gate is nothing. */
function lay(path: string, text: string): void {
  if (smallText(path) === text) return;
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { recursive: true, force: true });
  writeFileSync(path, text, { mode: 0o755 });
}

function entrance({ folder, command, cwd, keepGoing }: Watched): string {
  // A default, as in `NODE_OPTIONS ?= …`, holds only while the variable is unset.
  const scripts = [
    command,
    ...['Makefile', 'makefile', 'GNUmakefile'].map((name) => smallText(join(cwd, name))),
  ];
  const hasDefault = (name: string) =>
    scripts.some((text) => new RegExp(`\\b${name}[ \\t]*\\?=|\\$\\{${name}:?[-=][^}]`).test(text ?? ''));
  return [
    ...Object.entries(exportsOf(folder)).flatMap(([name, line]) => (hasDefault(name) ? [] : line)),
    ...(folder.includes(delimiter) ? [] : [`export PATH=${quote(join(folder, 'bin'))}:"$PATH"`]),
    ...(keepGoing ? ['export npm_config_bail=false pnpm_config_bail=false'] : []),
    '',
  ].join('\n');
}

/** For each variable, shell that adds the probe to its value unless it is there. */
function exportsOf(folder: string): Record<string, string> {
  const add = (name: string, part: string, value: string) =>
    `case "\${${name}-}" in *${quote(part)}*) ;; *) export ${name}=${value} ;; esac`;
  const preload = `--require "${join(folder, 'preload.cjs').replace(/["\\]/g, '\\$&')}"`;
  const python = join(folder, 'python');
  return {
    NODE_OPTIONS: add('NODE_OPTIONS', preload, `"\${NODE_OPTIONS:+$NODE_OPTIONS }"${quote(preload)}`),
    ...(!folder.includes(delimiter) && {
      PYTHONPATH: add('PYTHONPATH', python, `${quote(python)}"\${PYTHONPATH:+:$PYTHONPATH}"`),
    }),
  };
}

/** It takes itself off PATH first, so that a version manager's shim cannot find it again. */
function standIn(folder: string, program: string, { relay }: Runner): string {
  const node = quote(process.execPath);
  const relayed = relay && [
    'for word do',
    '  case $word in',
    `    ${relay.commands.join('|')}) [ -x ${node} ] && exec ${node} -- ${quote(join(folder, relay.probe))} ${program} "$@" ;;`,
    '    -*|+*) ;;',
    '    *) break ;;',
    '  esac',
    'done',
  ];
  return [
    '#!/bin/sh',
    `pawl_bin=${quote(join(folder, 'bin'))} PATH=:$PATH:`,
    'while :; do case $PATH in *":$pawl_bin:"*) PATH=${PATH%%":$pawl_bin:"*}:${PATH#*":$pawl_bin:"} ;; *) break ;; esac; done',
    'PATH=${PATH#:}; PATH=${PATH%:}',
    `[ -w ${quote(join(folder, 'results'))} ] || exec ${program} "$@"`,
    ...(relayed ?? Object.values(exportsOf(folder))),
    `exec ${program} "$@"`,
    '',
  ].join('\n');
}

/** The command may have left anything there, such as a pipe. */
function smallText(path: string): string | undefined {
  const stats = existsSync(path) ? statSync(path) : undefined;
  return stats?.isFile() && stats.size < 2 ** 20 ? readText(path) : undefined;
}
