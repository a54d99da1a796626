import type { Command } from 'commander';
import { aboveZero, amount, commandsOf, duration, wholeNumber } from './parts.ts';

const look = () => import('../commands/look.ts');
const control = () => import('../commands/control.ts');

export function addRunCommands(program: Command): void {
  const command = commandsOf(program);
  const onRun = (name: string, description: string) =>
    command(name, description).argument('<run>', 'an id, the start of one, or `last`');

  program.commandsGroup('Runs:');
  command('list', 'list runs, newest first')
    .option('--loop <name>', 'only the runs of this loop')
    .option('--parent <run>', "a run's children: its items, and the loops among its steps")
    .option('--limit <count>', 'at most this many', wholeNumber)
    .action(async (options) => (await look()).list(options));
  onRun('status', 'show where a run stands').action(async (run, options) =>
    (await look()).status(run, options),
  );
  onRun('wait', 'wait for a run, and exit as it did').action(async (run, options) =>
    (await look()).wait(run, options),
  );
  onRun('logs', "show a run's prompts, messages, commands and gates")
    .option('-f, --follow', 'go on until the run ends')
    .action(async (run, options) => (await look()).logs(run, options));
  onRun('events', "print a run's events, one JSON object a line")
    .option('--after <id>', 'only those after the event with this id', wholeNumber)
    .action(async (run, options) => (await look()).events(run, options));
  onRun('evidence', "show a run's receipt")
    .option('--verify', 'run the level 1 and 2 gates again, in a clean checkout')
    .action(async (run, options) => (await look()).evidence(run, options));
  onRun('diff', "show a run's changes")
    .option('--stat', 'only the files and their line counts')
    .action(async (run, options) => (await look()).diff(run, options));
  onRun('accept', "merge a run's changes into your working tree").action(async (run, options) =>
    (await control()).accept(run, options),
  );
  onRun('cancel', 'stop a run, keeping its work').action(async (run, options) =>
    (await control()).cancel(run, options),
  );
  onRun('pause', 'pause a run after its current step').action(async (run, options) =>
    (await control()).hold('pause', run, options),
  );
  onRun('interrupt', 'stop the current step now, and pause').action(async (run, options) =>
    (await control()).hold('interrupt', run, options),
  );
  onRun('resume', 'let a paused run go on').action(async (run, options) =>
    (await control()).resume(run, options),
  );
  onRun('steer', "add text to a run's next prompt")
    .argument('<text>')
    .option('--now', 'interrupt the agent, so that it hears this at once')
    .action(async (run, text, options) => (await control()).steer(run, text, options));
  onRun('rerun', 'start a linked run from where this one stopped, or from any step')
    .option('--from <turn[/step]>', 'fork from this turn, step or gate; 0 is the baseline')
    .option('--spec <file>', 'continue under a corrected spec')
    .option('-m, --message <text>', 'tell the agent something in its next prompt')
    .option('--vouch', 'accept the doubts about its pass, and go on to the deliveries')
    .option('--max-turns <count>', 'a new total, counting the turns already taken', aboveZero(wholeNumber))
    .option('--max-cost <usd>', 'a new total, counting what is already spent', aboveZero(amount))
    .option('--max-tokens <count>', 'likewise', aboveZero(wholeNumber))
    .option('--max-duration <duration>', 'likewise', aboveZero(duration))
    .option('--detach', 'start it and return')
    .action(async (run, options) => (await import('../commands/run.ts')).rerun(run, options));
  const onApproval = (verb: 'approve' | 'reject', description: string) =>
    onRun(verb, description)
      .option('--id <id>', 'only if this is the open approval')
      .option('--checkpoint <commit>', 'only if this is the commit that it asks about')
      .action(async (run, options) => (await control()).answer(verb, run, options));
  onApproval('approve', 'say yes to what a run asks').option(
    '-m, --message <text>',
    'a remark, for the record',
  );
  onApproval('reject', 'say no to what a run asks').requiredOption(
    '-m, --message <text>',
    'what the agent is told',
  );
  command('risks', 'list session trouble that recurs across runs')
    .option('--days <count>', 'how far back to look (default: 30)', wholeNumber)
    .option('--all', 'also what was seen in only one run')
    .action(async (options) => (await look()).risks(options));
  command('open [run]', 'open the web page')
    .option('--read-only', 'sign in with the read token')
    .option('--temporal', 'open the Temporal UI instead')
    .action(async (run, options) => (await import('../commands/open.ts')).open(run, options));
}
