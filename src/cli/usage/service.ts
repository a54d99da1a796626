import type { Command } from 'commander';
import { commandsOf, duration, repeated } from './parts.ts';

const service = () => import('../commands/service.ts');
const fleet = () => import('../commands/fleet.ts');

export function addServiceCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Service:');
  command('up', 'start the service')
    .option('--foreground', 'stay attached, logging to standard error')
    .option('--install', 'write a systemd user unit or launchd agent that keeps it up')
    .action(async (options) =>
      options.install
        ? (await import('../commands/install.ts')).install(options)
        : (await service()).up(options),
    );
  command('down', 'stop the service').action(async (options) => (await service()).down(options));
  command('worker', "take a fleet's runs on this host, until stopped")
    .option('--label <label>', 'a label that specs can ask for with runsOn; repeatable', repeated)
    .option('--name <name>', "what to call it (default: the host's name)")
    .action(async (options) => (await fleet()).worker(options));
  command('workers', "list a fleet's workers").action(async (options) => (await fleet()).workers(options));
  command('gc', 'remove the worktrees of ended runs, and old output')
    .option('--dry-run', 'only say what would go')
    .option('--older-than <duration>', 'only worktrees of runs that ended this long ago', duration)
    .option('--output-older-than <duration>', "when agents' output goes (default: 90d)", duration)
    .action(async (options) => (await service()).gc(options));
  program
    .command('mcp')
    .description('serve Pawl to an agent or an editor, over MCP on standard input and output')
    .option('--allow-approvals', 'let it answer approvals, which are meant for a person')
    .action(async (options) => (await import('../commands/mcp.ts')).mcp(options));
  command('doctor', 'check this machine').action(async (options) => (await service()).doctor(options));
}
