/** The commands about the service and the machine. */

import { once } from 'node:events';
import type { PawlClient } from '../../client/client.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { WorkerOptions } from '../../protocol/fleet.ts';
import type { Finding, ServiceFile } from '../../protocol/home.ts';
import { shellWord } from '../../protocol/text.ts';
import { CAPABILITIES, type Capabilities } from '../../spec/capabilities.ts';
import { orphanedWorktrees } from '../../view/loop.ts';
import { localService } from '../connection.ts';
import { err, header, type JsonOption, out, report, type Style } from '../terminal.ts';

export async function up(options: JsonOption & { foreground?: boolean }): Promise<void> {
  if (!options.foreground) return report(options, await localService().up(), describe);
  await stayAttached(options);
}

export async function stayAttached(options: JsonOption, worker?: WorkerOptions): Promise<void> {
  const { service, child } = await localService().upInForeground(worker);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  report(options, service, describe);
  if (worker && service.role === 'alone')
    err.line(
      "This worker is in no fleet, and takes only its own home's runs. A fleet needs both TEMPORAL_ADDRESS and PAWL_DATABASE_URL.",
      'warn',
    );
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
}

const ROLES = {
  alone: '',
  server: ' It serves the API of a fleet, whose workers do the runs.',
  worker: " It takes a fleet's runs.",
};

function describe({ pid, role, url, temporalAddress, temporalUiUrl }: ServiceFile): void {
  out.line(`The service is up, as process ${pid}.${ROLES[role]}`);
  out.table(
    [
      ['Page and API', url],
      ['Temporal', temporalAddress],
      ...(temporalUiUrl ? [['Temporal UI', temporalUiUrl]] : []),
    ],
    '  ',
  );
}

export async function down(options: JsonOption): Promise<void> {
  report(options, { stopped: await localService().down() }, ({ stopped }) =>
    out.line(
      stopped
        ? 'The service has stopped. Live runs carry on when it next starts.'
        : 'The service was not running.',
    ),
  );
}

export async function replaceTokens(options: JsonOption): Promise<void> {
  await localService().replaceTokens();
  report(options, { replaced: true }, () => {
    out.line(
      'Both tokens are replaced, and every browser is signed out. `pawl up --json` prints the new ones.',
    );
    out.line('If PAWL_READ_TOKEN or PAWL_CONTROL_TOKEN gives the service an old one, change it there too.');
  });
}

const MARKS: Record<Finding['status'], [string, Style]> = {
  ok: ['✓', 'good'],
  warning: ['!', 'warn'],
  problem: ['✗', 'bad'],
};

const ABILITIES: Record<string, keyof Capabilities> = {
  RESUME: 'resume',
  FORK: 'fork',
  ASKS: 'asksHost',
  MCP: 'mcp',
  TOKENS: 'reportsTokens',
  COST: 'reportsCost',
};

async function orphansOf(client: PawlClient): Promise<Finding[]> {
  try {
    const { loops, worktrees } = await client.orphans();
    const left = orphanedWorktrees(worktrees);
    const ticks = (loop: string): Finding => ({
      name: 'schedule',
      status: 'problem',
      detail: `Temporal has one for ${loop}, which the store has lost. Apply its spec again, or run \`pawl loops remove ${shellWord(loop)}\`.`,
    });
    return [
      ...loops.map(ticks),
      ...(left ? [{ name: 'worktrees', status: 'warning' as const, detail: left }] : []),
    ];
  } catch (error) {
    return [{ name: 'store', status: 'warning', detail: `Not compared with Temporal. ${messageOf(error)}` }];
  }
}

export async function doctor(options: JsonOption): Promise<void> {
  const service = localService();
  const [checks, running] = await Promise.all([service.examine(), service.find()]);
  const detail = running
    ? `up at ${running.url}, as process ${running.pid}`
    : 'not running; it starts when a command needs it';
  checks.push(
    { name: 'service', status: 'ok', detail },
    ...(running ? await orphansOf(service.reader(running)) : []),
  );
  const ok = checks.every(({ status }) => status !== 'problem');
  report(options, { ok, checks }, () => {
    out.table(checks.map(({ name, status, detail }) => [MARKS[status], name, detail]));
    out.line();
    const titles = header('RUNTIME', ...Object.keys(ABILITIES), 'PERMISSIONS');
    const row = ([name, can]: [string, Capabilities]) => [
      name,
      ...Object.values(ABILITIES).map((key) => (can[key] ? 'yes' : '-')),
      can.permissions.join(', '),
    ];
    out.table([titles, ...Object.entries(CAPABILITIES).map(row)]);
  });
  if (!ok) process.exitCode = 1;
}
