import type { Command } from 'commander';
import { commandsOf, repeated } from './parts.ts';

const spec = () => import('../commands/spec.ts');

export function addSpecCommands(program: Command): void {
  const command = commandsOf(program);
  const onSpec = (name: string, description: string) =>
    command(`${name} <file>`, description)
      .option('--input <name=value>', 'set an input; may be repeated', repeated)
      .option('--agent <runtime>', "use this runtime in place of the spec's");

  program.commandsGroup('Loops:');
  onSpec('run', 'run a loop and follow it; Ctrl-C cancels')
    .option('--session <id>', "continue a fork of a conversation from the agent's own CLI")
    .option('--replay <bundle>', "play an exported run's turns in place of the agents")
    .option('--detach', 'start it and return')
    .option('--no-service', 'leave nothing running afterwards, for CI')
    .action(async (file, options) => void (await (await import('../commands/run.ts')).run(file, options)));
  command('validate <files...>', 'check specs')
    .option('--strict', 'make warnings errors')
    .action(async (files, options) => (await spec()).validate(files, options));
  onSpec('plan', 'show the compiled plan and the first prompt').action(async (file, options) =>
    (await spec()).plan(file, options),
  );
  command('demo', 'fix failing tests in a scratch repository')
    .option('--agent <runtime>', 'use a real agent in place of the script')
    .action(async (options) => (await import('../commands/demo.ts')).demo(options));
}
