import type { Command } from 'commander';
import { commandsOf, repeated } from './parts.ts';

const loops = () => import('../commands/loops.ts');

export function addLoopCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Triggers:');
  command('apply <paths...>', 'register specs, or folders of them, so that their triggers start runs')
    .option('--prune', 'remove the loops whose specs are gone from these folders')
    .option('--dry-run', 'only say what would change')
    .action(async (paths, options) => (await loops()).apply(paths, options));

  const parent = command('loops', 'list and manage the registered loops').action(async (options) =>
    (await loops()).list(options),
  );
  const sub = commandsOf(parent);
  // The parent takes a `--json` wherever it stands.
  for (const [verb, description] of [
    ['pause', 'start no more runs; events stay queued'],
    ['resume', 'start runs again'],
  ] as const) {
    sub(`${verb} [name]`, description)
      .option('--all', 'every loop')
      .action(async (name, _, self) => (await loops()).hold(verb, name, self.optsWithGlobals()));
  }
  sub('trigger <name>', 'start a run now, as the trigger would')
    .option('--input <name=value>', 'set an input; may be repeated', repeated)
    .action(async (name, _, self) => (await loops()).trigger(name, self.optsWithGlobals()));
  sub('remove <name>', 'unregister a loop; its runs stay').action(async (name, _, self) =>
    (await loops()).remove(name, self.optsWithGlobals()),
  );
}
