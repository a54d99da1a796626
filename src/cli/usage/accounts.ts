import type { Command } from 'commander';
import { amount, commandsOf, duration } from './parts.ts';

const accounts = () => import('../commands/accounts.ts');

export function addAccountCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Accounts:');
  command('stats', 'show states, turns, cost and lines, by loop')
    .option('--loop <name>', 'only this loop')
    .option('--since <duration>', 'only runs that started at most this long ago', duration)
    .action(async (options) => (await accounts()).stats(options));
  command('export', 'write a run to one file, with secrets masked, for a bug report or a replay')
    .argument('<run>', 'an id, the start of one, or `last`')
    .option('-o, --output <file>', 'where to write it; - is standard output (default: RUN.pawl.json)')
    .option('--max-size <megabytes>', 'leave out what does not fit (default: 20)', amount)
    .action(async (run, options) => (await accounts()).exportRun(run, options));
  command('features', 'list what Pawl can do, with the stage and the default of each').action(
    async (options) => (await accounts()).features(options),
  );
}
