import { type Command, InvalidArgumentError } from 'commander';
import { commandsOf, duration, wholeNumber } from './parts.ts';

const memory = () => import('../commands/memory.ts');

function share(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) > 1)
    throw new InvalidArgumentError('It must be from 0 to 1.');
  return Number(text);
}

export function addMemoryCommands(program: Command): void {
  const group = commandsOf(program.command('memory').description('see and change what runs remember'));
  const command = (usage: string, description: string) =>
    group(usage, description)
      .option('--loop <name>', "this loop's, in place of all of the repository's")
      .option('--spec <file>', "this spec's repository, loop and backend")
      .option('--run <run>', "this run's repository, loop and backend")
      .option('--repo <path>', 'a path or a URL, in place of the repository around this folder');
  const listing = (usage: string, description: string) =>
    command(usage, description).option('--limit <n>', 'how many', wholeNumber, 50);

  listing('list', 'list entries, newest first').action(async (options) => (await memory()).list(options));
  listing('search <words...>', 'list the entries that match, best first').action(async (words, options) =>
    (await memory()).search(words.join(' '), options),
  );
  command('add <text...>', 'tell later runs something')
    .option('--importance <0..1>', 'how far it outranks other entries (default: 1)', share)
    .option('--expires <duration>', 'forget it after this long', duration)
    .option('--supersedes <id>', 'replace this entry')
    .action(async (words, options) => (await memory()).add(words.join(' '), options));
  command('forget <id>', 'remove an entry').action(async (id, options) =>
    (await memory()).forget(id, options),
  );
  command('clear', "remove a loop's own entries, or all of the repository's")
    .option('--yes', 'do it: this cannot be undone')
    .action(async (options) => (await memory()).clear(options));
  command('reflect <question...>', 'sum up what is remembered on a subject').action(async (words, options) =>
    (await memory()).reflect(words.join(' '), options),
  );
  command('status', 'show the backend, and whether it answers').action(async (options) =>
    (await memory()).status(options),
  );
}
