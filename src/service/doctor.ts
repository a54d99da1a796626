/** Looks at what Pawl needs from this machine. It starts and installs nothing. */
import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../protocol/errors.ts';
import type { Environment, Finding, Home } from '../protocol/home.ts';
import { shortList } from '../protocol/text.ts';
import { RUNTIMES } from '../runtimes/index.ts';
import { CAPABILITIES } from '../spec/capabilities.ts';
import type { RuntimeName } from '../spec/plan.ts';
import { findOnPath } from '../system/files.ts';
import { findBubblewrap, isSandboxOff } from '../system/sandbox/bubblewrap.ts';
import { exec } from '../system/supervisor.ts';
import { configuredTemporal, findTemporal, HOW_TO_INSTALL } from './temporal-program.ts';

const OLDEST = { node: '20.20', git: '2.32' };

export function examine(home: Home, env: Environment): Promise<Finding[]> {
  const runtimes = Object.keys(CAPABILITIES) as RuntimeName[];
  return Promise.all([
    atLeast('node', process.versions.node),
    versionOf(findOnPath('git', env.PATH), env).then((version) => atLeast('git', version)),
    examineHome(home),
    examineTemporal(env),
    examineSandbox(home, env),
    ...(env.PAWL_DATABASE_URL ? [examineDatabase(env.PAWL_DATABASE_URL)] : examineStore(home)),
    ...runtimes.map((name) => examineRuntime(name, env)),
  ]);
}

function atLeast(name: keyof typeof OLDEST, version: string | undefined): Finding {
  if (version && version.localeCompare(OLDEST[name], 'en', { numeric: true }) >= 0)
    return { name, status: 'ok', detail: version };
  return {
    name,
    status: 'problem',
    detail: `${version ?? 'Not found'}. Install ${name} ${OLDEST[name]} or later.`,
  };
}

function examineHome({ path }: Home): Finding {
  let existing = path;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    accessSync(`${existing}/.`, constants.W_OK);
    return { name: 'home', status: 'ok', detail: path };
  } catch {
    return {
      name: 'home',
      status: 'problem',
      detail: `${path} cannot be written. Set PAWL_HOME to a folder of yours.`,
    };
  }
}

/** The next start makes an empty one. What that leaves over can be listed only while the service is up. */
function examineStore(home: Home): Finding[] {
  const worktrees = dirname(home.worktree('any'));
  if (existsSync(home.storeFile) || ![home.temporalFile, worktrees].some(existsSync)) return [];
  const names = existsSync(worktrees) ? readdirSync(worktrees) : [];
  const left = names.length > 0 ? `, and the worktrees ${shortList(names)} have no runs` : '';
  const detail = `${home.storeFile} is missing${left}. Restore it while the service is down. Without a copy, \`pawl loops\` lists the schedules that Temporal still has, and \`pawl gc\` clears up.`;
  return [{ name: 'store', status: 'problem', detail }];
}

async function examineTemporal(env: Environment): Promise<Finding> {
  const name = 'temporal';
  try {
    const address = configuredTemporal()?.connectionOptions.address;
    if (address) {
      const { connection, namespace } = await (await import('./temporal-connection.ts')).connectTemporal(
        null,
      );
      await connection.close();
      return { name, status: 'ok', detail: `the namespace ${namespace} at ${address}` };
    }
    const detail = findTemporal(env);
    if (detail) return { name, status: 'ok', detail };
    return {
      name,
      status: 'warning',
      detail: `Not installed; the first run will try to install it. ${HOW_TO_INSTALL}`,
    };
  } catch (error) {
    return { name, status: 'problem', detail: messageOf(error) };
  }
}

async function examineSandbox(home: Home, env: Environment): Promise<Finding> {
  const name = 'sandbox';
  if (isSandboxOff(env))
    return { name, status: 'warning', detail: 'PAWL_SANDBOX is off, so runs have all your rights.' };
  const found = await findBubblewrap(env, { install: false });
  if (!('problem' in found)) return { name, status: 'ok', detail: `${found.version} at ${found.command[0]}` };
  const then = existsSync(home.unconfinedFile)
    ? `Meanwhile runs have all your rights, as you allowed. Delete ${home.unconfinedFile} to take that back.`
    : 'A run first tries to install it if it is missing, and is otherwise blocked, unless PAWL_SANDBOX is off.';
  return { name, status: 'warning', detail: `${found.problem} ${then}` };
}

async function examineDatabase(url: string): Promise<Finding> {
  const { checkServer, configOf } = await import('../store/postgres/connections.ts');
  try {
    return { name: 'database', status: 'ok', detail: await checkServer(configOf(url)) };
  } catch (error) {
    return { name: 'database', status: 'problem', detail: messageOf(error) };
  }
}

async function examineRuntime(name: RuntimeName, env: Environment): Promise<Finding> {
  const capabilities = CAPABILITIES[name];
  const { program, testedVersions } = capabilities;
  if (program === null) return { name, status: 'ok', detail: 'needs no program of its own', capabilities };
  const path = findOnPath(program, env.PATH);
  const version = await versionOf(path, env);
  const found = { name, version: version ?? null, capabilities };
  if (version && testedVersions.includes(version))
    return { ...found, status: 'ok', detail: `${version} at ${path}` };
  const detail = version
    ? `${version} at ${path}. Pawl was tested with ${testedVersions.join(' and ')}; another version may differ.`
    : `${path ? `${path} does not answer --version.` : 'Not on PATH.'} ${RUNTIMES[name].install ?? ''}`;
  return { ...found, status: 'warning', detail: detail.trim() };
}

async function versionOf(program: string | undefined, env: Environment): Promise<string | undefined> {
  if (!program) return undefined;
  const { code, stdout, stderr } = await exec(
    null,
    { argv: [program, '--version'], cwd: '/', env },
    { timeoutMs: 30_000 },
  );
  return code === 0 ? /\d+\.\d+(\.\d+)?/.exec(`${stdout}${stderr}`)?.[0] : undefined;
}
