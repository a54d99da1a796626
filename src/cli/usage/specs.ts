import type { Command } from 'commander';
import { commandsOf, repeated } from './parts.ts';

const spec = () => import('../commands/spec.ts');
const init = () => import('../commands/init.ts');

export function addSpecCommands(program: Command): void {
  const command = commandsOf(program);
  const onSpec = (name: string, description: string) =>
    command(`${name} <file>`, description)
      .option('--input <name=value>', 'set an input; may be repeated', repeated)
      .option('--agent <runtime>', "use this runtime in place of the spec's");
  const writing = (usage: string, description: string) =>
    command(usage, description)
      .option('--agent <runtime>', 'the agent that does the work; default: the first that is installed')
      .option(
        '--set <name=value>',
        'replace what was detected, such as test or setup; may be repeated',
        repeated,
      )
      .option('-o, --output <file>', 'where to write the spec; default: in .pawl/');

  program.commandsGroup('Loops:');
  writing('init [loop]', 'list the ready loops, or write one for this repository').action(
    async (loop, options) => (await init()).init(loop, options),
  );
  writing('import <file>', 'write a spec from a Ralph-style PROMPT.md or prd.json').action(
    async (file, options) => (await init()).importRalph(file, options),
  );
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
