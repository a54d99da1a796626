/** Which Temporal a service uses: a configured server, or the `temporal` program, which it finds or installs. */
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { cacheDir, type Environment } from '../protocol/home.ts';
import { oneLine } from '../protocol/text.ts';
import { condaClients } from '../system/conda.ts';
import { findOnPath, isExecutable } from '../system/files.ts';

const PACKAGE = 'temporalio-cli';

export const HOW_TO_INSTALL =
  'Install it with `brew install temporal` or from https://temporal.io/setup/install-temporal-cli, then put it on ' +
  'PATH or name it in PAWL_TEMPORAL_BIN. To use a server that you have already, set TEMPORAL_ADDRESS.';

interface Source {
  name: string;
  /** Fetches into the empty folder `dir`, and returns the program's path there. */
  fetch(dir: string): Promise<string>;
}

/** By Temporal's standard variables and profiles. Undefined when no address is configured, and Pawl is to run a server of its own. */
export function configuredTemporal(): ClientConnectConfig | undefined {
  try {
    const config = loadClientConnectConfig();
    return config.connectionOptions.address ? config : undefined;
  } catch (error) {
    throw new PawlError(
      'bad-request',
      `Temporal's configuration cannot be read: ${messageOf(error)}. Check the TEMPORAL_ variables.`,
    );
  }
}

export function findTemporal(env: Environment): string | undefined {
  const named = env.PAWL_TEMPORAL_BIN;
  if (!named) return findOnPath('temporal', env.PATH) ?? [cachedPath(env)].find(isExecutable);
  if (isExecutable(named)) return resolve(named);
  throw new PawlError(
    'bad-request',
    `PAWL_TEMPORAL_BIN is ${named}, which is missing or not executable. Correct or unset it.`,
  );
}

export async function installTemporal(env: Environment, report: (message: string) => void): Promise<string> {
  const failures: string[] = [];
  mkdirSync(cacheDir(env), { recursive: true });
  for (const { name, fetch } of [...condaSources(env), { name: "Temporal's download", fetch: download }]) {
    report(`Installing the Temporal server with ${name}. This happens once.`);
    const dir = mkdtempSync(join(cacheDir(env), 'installing-'));
    try {
      // It is one static file. Renaming it into place lets two homes install at once.
      copyFileSync(await fetch(dir), join(dir, 'program'));
      chmodSync(join(dir, 'program'), 0o755);
      renameSync(join(dir, 'program'), cachedPath(env));
      return cachedPath(env);
    } catch (error) {
      failures.push(`  ${name}: ${oneLine(messageOf(error), 300)}`);
    } finally {
      rmSync(dir, { recursive: true, force: true });
    }
  }
  throw new PawlError(
    'unavailable',
    `Pawl needs the temporal program, and could not install it:\n${failures.join('\n')}\n${HOW_TO_INSTALL}`,
  );
}

function cachedPath(env: Environment): string {
  return join(cacheDir(env), 'temporal');
}

function condaSources(env: Environment): Source[] {
  return condaClients(env).map(({ name, install }) => ({
    name,
    fetch: async (dir) => join(await install(PACKAGE, dir), 'bin/temporal'),
  }));
}

/** The SDK offers its downloader only as a part of starting a server. */
async function download(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  // The download obeys the proxy variables. The SDK's client would also ask the proxy for the server on loopback.
  process.env.no_grpc_proxy = '127.0.0.1,localhost';
  const started = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir } },
  });
  await started.teardown();
  const program = readdirSync(downloadDir)
    .map((name) => join(downloadDir, name))
    .find(isExecutable);
  if (!program) throw new Error('the download held no program');
  return program;
}
