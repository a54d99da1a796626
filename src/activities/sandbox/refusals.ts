/** Tells from a failed command what the sandbox kept from it, and gives the line of the spec that would allow that. */
import { existsSync, lstatSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { foldersOf } from '../../protocol/home.ts';
import { pathInside, readText } from '../../system/files.ts';
import type { StepScope } from '../attempt/scope.ts';
import type { Workdir } from '../workspace/workspace.ts';
import type { Limits, Standing } from './sandbox.ts';

const READ_ONLY = /read-only file ?system|\bEROFS\b/i;
const NO_NETWORK =
  /network is unreachable|ENETUNREACH|EAI_AGAIN|ECONNREFUSED|could not resolve|failure in name resolution|connection refused|failed to connect/i;
const NO_LOGIN =
  /gh auth login|Permission denied \(publickey|could not read Username|Host key verification failed/;
const NO_REGISTRY_LOGIN =
  /\b(E40[13]|ENEEDAUTH|ERR_PNPM_FETCH_40[13]|YN0041)\b|\b401 (Unauthorized|Client Error)/;
const PATH = /(?:~|\$\{?HOME\}?|(?<![\w.:/]))\/[^\s'"`‘’“”:,;()<>]+/g;
const MAX_LINES = 3;
const MAX_SCRIPT_BYTES = 100_000;

interface Failed {
  command: string;
  output: string;
  /** Ways to write the user's folder. */
  home: string;
  /** Pawl's home, which nobody should open. */
  pawl: string;
  /** It can be given `credentials: true`. */
  mayActForUser: boolean;
}

/** Call when a command has failed. `tool` is as its receipt has it, or `agent`. */
export function noteRefusal(
  { sandbox, journal, run, plan, env, services, mask }: StepScope,
  { tool, workdir, standing, output }: { tool: string; workdir: Workdir; standing: Standing; output: string },
): void {
  const limits = sandbox.limitsOf(workdir, standing);
  const isWait = plan.gates.some(({ name, kind }) => name === env.PAWL_STEP && kind === 'wait');
  const why =
    limits &&
    explainRefusal(limits, {
      command: withScripts(standing.command ?? '', workdir, env.PAWL_SPEC_DIR),
      output,
      home: foldersOf(env).home,
      pawl: services.home.path,
      mayActForUser: tool === 'step' || (tool === 'gate' && isWait),
    });
  if (!why) return;
  const subject = {
    gate: `the gate ${env.PAWL_STEP}`,
    step: `the step ${env.PAWL_STEP}`,
    agent: 'the agent',
  }[tool];
  const refusal = mask(`The sandbox may be why ${subject ?? `the ${tool} command`} failed. ${why}`);
  if (refusal === run.refusal) return;
  journal.notice('warning', refusal);
  journal.note({ refusal });
}

/** With the small files that it names, since a script often fails on an empty variable without naming it. */
function withScripts(command: string, { root, cwd }: Workdir, specDir = cwd): string {
  const words = command.replace(/\$\{?PAWL_SPEC_DIR\}?"?/g, specDir).split(/[\s;&|()"'`]+/);
  const files = [...new Set(words)]
    .map((word) => resolve(cwd, word))
    .filter((path) => {
      const stats = unlessThrown(() => lstatSync(path));
      return (
        (pathInside(root, path) ?? pathInside(specDir, path)) &&
        stats?.isFile() &&
        stats.size < MAX_SCRIPT_BYTES
      );
    });
  return [command, ...files.map(readText)].join('\n');
}

/** Undefined if nothing points at the sandbox. */
function explainRefusal({ rules, withheld, network }: Limits, failed: Failed): string | undefined {
  const { command, output, home, pawl } = failed;
  const short = (path: string) =>
    JSON.stringify(pathInside(home, path) ? join('~', pathInside(home, path) ?? '') : path).replace(
      /^"([\w~/.@+-]+)"$/,
      '$1',
    );
  const isOurs = (path: string) => path === pawl || pathInside(pawl, path) !== undefined;
  const pathsIn = (text: string) =>
    (text.match(PATH) ?? []).map((path) =>
      resolve(path.replace(/^(~|\$\{?HOME\}?)/, home).replace(/\.$/, '')),
    );

  const refused = output.split('\n').filter((line) => READ_ONLY.test(line));
  const written = [...new Set(refused.flatMap((line) => pathsIn(line).slice(-1)))].filter(
    (path) => !isOurs(path),
  );
  const named = pathsIn(`${command}\n${output}`);
  const read = rules
    .filter(({ access, path }) => access === 'hide' && !isOurs(path) && existsSync(path))
    .map(({ path }) => path)
    .filter((path) => named.some((each) => each === path || pathInside(path, each)));
  const variables = withheld.filter((name) =>
    new RegExp(`\\b${name.replace(/\W/g, '\\$&')}\\b`).test(`${command}\n${output}`),
  );

  const lines = [
    ...written.map(
      (path) =>
        `It may not write ${path}: add \`workspace.sandbox: { write: [${short(toOpen(path, home))}] }\`.`,
    ),
    ...read.map((path) => `It cannot see ${path}: add \`workspace.sandbox: { read: [${short(path)}] }\`.`),
    ...(variables.length > 0
      ? [`It lacks your ${variables.join(' and ')}: add \`passEnv: [${variables.join(', ')}]\`.`]
      : []),
  ].slice(0, MAX_LINES);
  if (!network && NO_NETWORK.test(output))
    lines.push('It has no network: take `network: false` out of workspace.sandbox.');
  if (NO_LOGIN.test(output))
    lines.push(
      failed.mayActForUser
        ? 'It lacks your login to git or gh: add `credentials: true` beside it.'
        : 'It lacks your login to git or gh: do that part in a `run` step or a `wait` gate with `credentials: true`.',
    );
  if (NO_REGISTRY_LOGIN.test(output))
    lines.push(
      "It lacks your registry's login: add its variable to `passEnv`, or its file, as in `workspace.sandbox: { read: [~/.npmrc] }`.",
    );
  return lines.length > 0 ? lines.join(' ') : undefined;
}

/** The least that must be writable for `path` to be written or made. */
function toOpen(path: string, home: string): string {
  if (existsSync(path)) return path;
  let missing = path;
  while (!existsSync(dirname(missing))) missing = dirname(missing);
  // A tool's own folder can be made for it. A file needs the folder that it is to be in.
  return missing !== path || (dirname(path) === home && !/.\.\w+$/.test(path.slice(home.length + 1)))
    ? missing
    : dirname(path);
}
