/** Finds or installs bubblewrap, and proves that it confines a command on this machine. */
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, unlessThrown } from '../../protocol/errors.ts';
import { cacheDir, type Environment } from '../../protocol/home.ts';
import { oneLine } from '../../protocol/text.ts';
import { condaClients } from '../conda.ts';
import { findOnPath, inTemporaryFolder, isExecutable, readText } from '../files.ts';
import { exec, shell } from '../supervisor.ts';
import { mountArguments, type Rule } from './mounts.ts';

export interface Bubblewrap {
  /** The program, and the arguments that this machine needs. */
  command: string[];
  /** As it gives them, such as "bubblewrap 0.8.0". */
  version: string;
}

/** `problem` says why no sandbox works, and what would mend that. */
export type Found = Bubblewrap | { problem: string };

export interface Confinement {
  rules: Rule[];
  network: boolean;
  cwd: string;
}

/** Root keeps these, so that it can still unpack archives and switch users. None lets it mount, trace or make a device. */
const AS_ROOT = [
  ...['--cap-drop', 'ALL'],
  ...['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'SETUID', 'SETGID', 'SETFCAP', 'KILL'].flatMap((name) => [
    '--cap-add',
    `CAP_${name}`,
  ]),
];

const PROBE =
  'echo > open/file && cat closed/file && ! (echo > closed/new) && ! cat hidden/file && ! kill -0 "$0"';
const PROBE_TIMEOUT_MS = 30_000;

/** Goes before a command. With process ids of its own, it can neither end your programs nor read their environments. */
export function confining({ command }: Bubblewrap, { rules, network, cwd }: Confinement): string[] {
  const apart = ['--unshare-pid', '--unshare-ipc', ...(network ? [] : ['--unshare-net'])];
  return [...command, ...apart, ...mountArguments(rules), '--chdir', cwd, '--'];
}

export function isSandboxOff(env: Environment): boolean {
  return env.PAWL_SANDBOX?.toLowerCase() === 'off';
}

/** As `PAWL_SANDBOX`: a run is confined if it can be, and goes on if not. */
export const IF_IT_WORKS = 'if-it-works';

export async function findBubblewrap(env: Environment, { install }: { install: boolean }): Promise<Found> {
  if (process.platform !== 'linux')
    return { problem: 'Pawl has a sandbox only for Linux. Name another program in workspace.sandbox.' };
  const prefix = join(cacheDir(env), 'bubblewrap');
  const find = () => findOnPath('bwrap', env.PATH) ?? [join(prefix, 'bin/bwrap')].find(isExecutable);
  const failures = install && !find() ? await installInto(prefix, env) : [];
  const program = find();
  if (!program)
    return {
      problem: [
        'bubblewrap is not installed.',
        ...failures,
        'Install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`.',
      ].join(' '),
    };

  const said = await exec(
    null,
    { argv: [program, '--version'], cwd: '/', env },
    { timeoutMs: PROBE_TIMEOUT_MS },
  );
  const version = oneLine(said.stdout.toString(), 60);
  let failure = '';
  // Root needs a namespace of users only where it may not mount, as in most containers.
  for (const flags of process.getuid?.() === 0 ? [AS_ROOT, ['--unshare-user', ...AS_ROOT]] : [[]]) {
    const bubblewrap = { command: [program, ...flags], version };
    const problem = await probe(bubblewrap);
    if (!problem) return bubblewrap;
    failure = problem;
  }
  return { problem: `bubblewrap does not work here (${failure}). ${remedy()}` };
}

/** Returns what went wrong, if anything did. */
function probe(bubblewrap: Bubblewrap): Promise<string | undefined> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-probe-'), async (cwd) => {
    const folders = { open: 'write', closed: 'read', hidden: 'hide' } as const;
    const rules = Object.entries(folders).map(([name, access]) => {
      mkdirSync(join(cwd, name));
      writeFileSync(join(cwd, name, 'file'), '');
      return { path: join(cwd, name), access };
    });
    // Inside, the first few ids are the sandbox's own.
    const outsider = String(Math.max(process.pid, 100));
    const argv = [
      ...confining(bubblewrap, { rules: [{ path: cwd, access: 'write' }, ...rules], network: true, cwd }),
      ...shell(PROBE),
      outsider,
    ];
    const { code, stderr } = await exec(
      null,
      { argv, cwd, env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } },
      { timeoutMs: PROBE_TIMEOUT_MS },
    );
    if (code === 0 && readText(join(cwd, 'open/file')) === '\n') return undefined;
    return oneLine(/^bwrap: .*/m.exec(stderr)?.[0] ?? 'it did not confine a test command', 200);
  });
}

function remedy(): string {
  const setting = (name: string) => readText(`/proc/sys/${name.replaceAll('.', '/')}`)?.trim();
  const wrong = [
    ['kernel.apparmor_restrict_unprivileged_userns', '1', '0'],
    ['kernel.unprivileged_userns_clone', '0', '1'],
    ['user.max_user_namespaces', '0', '15000'],
  ].find(([name = '', bad]) => setting(name) === bad);
  if (existsSync('/.dockerenv') || existsSync('/run/.containerenv'))
    return 'Start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`.';
  return wrong
    ? `Allow it with \`sudo sysctl -w ${wrong[0]}=${wrong[2]}\`, and put that setting in /etc/sysctl.d to keep it.`
    : 'It needs user namespaces, which `unshare --user --map-root-user true` tests.';
}

/** Returns why each way failed. The program finds its one library from its own path, so the folder can be moved. */
async function installInto(prefix: string, env: Environment): Promise<string[]> {
  const failures: string[] = [];
  for (const { name, install } of condaClients(env)) {
    try {
      mkdirSync(cacheDir(env), { recursive: true });
      await inTemporaryFolder(join(cacheDir(env), 'installing-'), async (dir) => {
        const installed = await install('bubblewrap', dir);
        // Another home may have been faster.
        unlessThrown(() => renameSync(installed, prefix));
      });
      return [];
    } catch (error) {
      failures.push(`${name} could not install it: ${oneLine(messageOf(error), 200)}.`);
    }
  }
  return failures;
}
