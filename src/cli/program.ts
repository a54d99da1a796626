/** The command line. Each command's code is loaded only when it runs, so that the rest start fast. */

import { Command, Option } from 'commander';
import { thisBuild } from '../protocol/build.ts';
import { aboveZero, amount, duration, repeated, share, states, wholeNumber } from './options.ts';

type Actions = Record<string, (...args: never[]) => unknown>;

/** Gives a module's functions by name, and loads it only when one is called. */
function lazy<Module extends Actions>(load: () => Promise<Module>) {
  return <Name extends keyof Module>(name: Name) =>
    async (...args: Parameters<Module[Name]>): Promise<void> =>
      void (await (await load())[name]?.(...args));
}

const spec = lazy(() => import('./commands/spec.ts'));
const init = lazy(() => import('./commands/init.ts'));
const importing = lazy(() => import('./commands/import.ts'));
const running = lazy(() => import('./commands/run.ts'));
const demo = lazy(() => import('./commands/demo.ts'));
const look = lazy(() => import('./commands/look.ts'));
const inbox = lazy(() => import('./commands/inbox.ts'));
const control = lazy(() => import('./commands/control.ts'));
const pulls = lazy(() => import('./commands/pulls.ts'));
const forge = lazy(() => import('./commands/forge.ts'));
const open = lazy(() => import('./commands/open.ts'));
const memory = lazy(() => import('./commands/memory.ts'));
const loops = lazy(() => import('./commands/loops.ts'));
const accounts = lazy(() => import('./commands/accounts.ts'));
const service = lazy(() => import('./commands/service.ts'));
const gc = lazy(() => import('./commands/gc.ts'));
const install = lazy(() => import('./commands/install.ts'));
const fleet = lazy(() => import('./commands/fleet.ts'));
const mcp = lazy(() => import('./commands/mcp.ts'));

/** Gives the function that adds a command, with `--json`, to `parent`. */
function commandsOf(parent: Command) {
  return (usage: string, description: string) =>
    parent.command(usage).description(description).option('--json', 'print only JSON on standard output');
}

export function createProgram(): Command {
  const program = new Command('pawl')
    .description('Runs coding agents in loops that end on evidence.')
    .version(thisBuild().version)
    // Or a value such as that of `--goal '-V is broken'` would be read as the program's own option.
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('Add --help for usage.');
  addSpecCommands(program);
  addRunCommands(program);
  addMemoryCommands(program);
  addForgeCommands(program);
  addLoopCommands(program);
  addAccountCommands(program);
  addServiceCommands(program);
  return program;
}

function addSpecCommands(program: Command): void {
  const command = commandsOf(program);
  const onSpec = (usage: string, description: string) =>
    command(usage, description)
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
  writing('init [loop]', 'list the ready loops, or write one for this repository').action(init('init'));
  writing('import <file>', 'write a spec from a checklist, a PROMPT.md, a prd.json or a tasks.json')
    .addOption(new Option('--as <kind>', 'what a Markdown file is').choices(['prompt', 'checklist']))
    .option('--tag <tag>', "which of Task Master's lists (default: master)")
    .action(importing('importFile'));
  onSpec('run [file]', 'run a loop and follow it; Ctrl-C cancels')
    .option('--goal <text>', 'with no file: what the agent is to achieve')
    .option('--gate <command>', 'with --goal: a command that must pass; may be repeated', repeated)
    .option('--session <id>', "continue a fork of a conversation from the agent's own CLI")
    .option('--replay <bundle>', "play an exported run's turns in place of the agents")
    .option('--detach', 'start it and return')
    .option('--no-service', 'leave nothing running afterwards, for CI')
    .action(running('run'));
  command('validate <files...>', 'check specs')
    .option('--strict', 'make warnings errors')
    .action(spec('validate'));
  onSpec('plan <file>', 'show the compiled plan and the first prompt').action(spec('plan'));
  command('demo', 'fix failing tests in a scratch repository')
    .option('--agent <runtime>', 'use a real agent in place of the script')
    .action(demo('demo'));
}

function addRunCommands(program: Command): void {
  const command = commandsOf(program);
  const onRun = (name: string, description: string) =>
    command(name, description).argument('<run>', 'an id, the start of one, or `last`');

  program.commandsGroup('Runs:');
  const waiting = command('inbox', 'list what needs you, the most urgent first').action(inbox('show'));
  commandsOf(waiting)('dismiss [ids...]', 'hide entries until something new happens')
    .option('--all', 'every entry but the questions')
    .action((ids, _, self) => inbox('dismiss')(ids, self.optsWithGlobals()));
  command('list', 'list runs, newest first')
    .option('--loop <name>', 'only the runs of this loop')
    .option('--parent <run>', "a run's children: its items, and the loops among its steps")
    .option('--state <states>', 'only runs in these states, with commas between them; or live', states)
    .option('--since <duration>', 'only runs that started at most this long ago', duration)
    .option('--search <words>', 'only runs whose id, loop, repository, trigger or reason has these words')
    .option('--limit <count>', 'at most this many (default: 50, or all with --json)', aboveZero(wholeNumber))
    .action(look('list'));
  onRun('status', 'show where a run stands').action(look('status'));
  onRun('wait', 'wait for a run, and exit as it did').action(look('wait'));
  onRun('logs', "show a run's prompts, messages, commands and gates")
    .option('-f, --follow', 'go on until the run ends')
    .action(look('logs'));
  onRun('events', "print a run's events, one JSON object a line")
    .option('--after <id>', 'only those after the event with this id', wholeNumber)
    .action(look('events'));
  onRun('evidence', "show a run's receipt")
    .option('--verify', 'run the level 1 and 2 gates again, in a clean checkout')
    .action(look('evidence'));
  onRun('diff', "show a run's changes")
    .option('--stat', 'only the files and their line counts')
    .action(look('diff'));
  onRun('accept', "merge a run's changes into your working tree")
    .option('--conflicts', 'merge even if there are conflicts, and mark those for you to settle')
    .action(control('accept'));
  onRun('cancel', 'stop a run, keeping its work').action(control('cancel'));
  onRun('pause', 'pause a run after its current step').action((run, options) =>
    control('hold')('pause', run, options),
  );
  onRun('interrupt', 'stop the current step now, and pause').action((run, options) =>
    control('hold')('interrupt', run, options),
  );
  onRun('resume', 'let a paused run go on').action(control('resume'));
  onRun('steer', "add text to a run's next prompt")
    .argument('<text>')
    .option('--now', 'interrupt the agent, so that it hears this at once')
    .action(control('steer'));
  withBudgets(
    onRun('rerun', 'start a linked run from where this one stopped, or from any step')
      .option('--from <turn[/step]>', 'fork from this turn, step or gate; 0 is the baseline')
      .option('--spec <file>', 'continue under a corrected spec')
      .option('-m, --message <text>', 'tell the agent something in its next prompt')
      .option('--vouch', 'accept the doubts about its pass, and go on to the deliveries')
      .option('--detach', 'start it and return'),
    'New totals, which count what is already spent:',
  ).action(running('rerun'));
  withBudgets(
    onRun('continue', 'ask a finished run for more, on the same branch and pull request')
      .requiredOption('-m, --message <text>', 'what is to be done now')
      .option('--merge-base', 'merge the base branch first')
      .option('--spec <file>', 'go on under a corrected spec')
      .option('--detach', 'start it and return'),
    'Budgets for the new run alone:',
  ).action(running('continueRun'));
  const onApproval = (verb: 'approve' | 'reject', description: string) =>
    onRun(verb, description)
      .option('--id <id>', 'only if this is the open approval')
      .option('--checkpoint <commit>', 'only if this is the commit that it asks about')
      .action((run, options) => control('answer')(verb, run, options));
  onApproval('approve', 'say yes to what a run asks').option(
    '-m, --message <text>',
    'a remark, for the record',
  );
  onApproval('reject', 'say no to what a run asks').requiredOption(
    '-m, --message <text>',
    'what the agent is told',
  );
  command('pulls', "list the runs' open pull requests").action(pulls('list'));
  onRun('follow', "follow a run's pull request again, with this shell's environment").action(pulls('follow'));
  onRun('unfollow', "stop following a run's pull request").action(pulls('unfollow'));
  command('risks', 'list session trouble that recurs across runs')
    .option('--days <count>', 'how far back to look (default: 30)', wholeNumber)
    .option('--all', 'also what was seen in only one run')
    .action(look('risks'));
  command('open [run]', 'open the web page')
    .option('--read-only', 'sign in with the read token')
    .option('--temporal', 'open the Temporal UI instead')
    .action(open('open'));
}

function withBudgets(command: Command, heading: string): Command {
  return command
    .optionsGroup(heading)
    .option('--max-turns <count>', 'turns', aboveZero(wholeNumber))
    .option('--max-cost <usd>', 'cost, in US dollars', aboveZero(amount))
    .option('--max-tokens <count>', 'tokens, input and output together', aboveZero(wholeNumber))
    .option('--max-duration <duration>', 'working time, such as 3h', aboveZero(duration));
}

function addMemoryCommands(program: Command): void {
  const group = commandsOf(program.command('memory').description('see and change what runs remember'));
  const command = (usage: string, description: string) =>
    group(usage, description)
      .option('--loop <name>', "this loop's, in place of all of the repository's")
      .option('--spec <file>', "this spec's repository, loop and backend")
      .option('--run <run>', "this run's repository, loop and backend")
      .option('--repo <path>', 'a path or a URL, in place of the repository around this folder');
  const listing = (usage: string, description: string) =>
    command(usage, description).option('--limit <n>', 'how many', wholeNumber, 50);

  listing('list', 'list entries, newest first').action(memory('list'));
  listing('search <words...>', 'list the entries that match, best first').action((words, options) =>
    memory('search')(words.join(' '), options),
  );
  command('add <text...>', 'tell later runs something')
    .option('--importance <0..1>', 'how far it outranks other entries (default: 1)', share)
    .option('--expires <duration>', 'forget it after this long', duration)
    .option('--supersedes <id>', 'replace this entry')
    .action((words, options) => memory('add')(words.join(' '), options));
  command('forget <id>', 'remove an entry').action(memory('forget'));
  command('clear', "remove a loop's own entries, or all of the repository's")
    .option('--yes', 'do it: this cannot be undone')
    .action(memory('clear'));
  command('reflect <question...>', 'sum up what is remembered on a subject').action((words, options) =>
    memory('reflect')(words.join(' '), options),
  );
  command('status', 'show the backend, and whether it answers').action(memory('status'));
}

function addForgeCommands(program: Command): void {
  const command = commandsOf(
    program.command('forge').description("ask the repository's forge, as from a spec"),
  );
  command(
    'checks [commit]',
    'exit 0 if its checks have passed, 1 with the logs if any failed, or 75 for not yet',
  )
    .option('--repairs <commit>', 'no pass until a check that failed on this commit has run')
    .option('--failed', 'exit 0 as soon as one has failed, and 1 if none did')
    .action(forge('checks'));
  command('by-writer', "exit 0 if a pull request's author has write access, and 1 if not")
    .argument('<number>', "the pull request's", wholeNumber)
    .action(forge('byWriter'));
}

function addLoopCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Triggers:');
  command('apply <paths...>', 'register specs, or folders of them, so that their triggers start runs')
    .option('--prune', 'remove the loops whose specs are gone from these folders')
    .option('--dry-run', 'only say what would change')
    .action(loops('apply'));

  const parent = command('loops', 'list and manage the registered loops').action(loops('list'));
  const sub = commandsOf(parent);
  // The parent takes a `--json` wherever it stands.
  for (const [verb, description] of [
    ['pause', 'start no more runs; events stay queued'],
    ['resume', 'start runs again'],
  ] as const) {
    sub(`${verb} [name]`, description)
      .option('--all', 'every loop')
      .action((name, _, self) => loops('hold')(verb, name, self.optsWithGlobals()));
  }
  sub('trigger <name>', 'start a run now, as the trigger would')
    .option('--input <name=value>', 'set an input; may be repeated', repeated)
    .action((name, _, self) => loops('trigger')(name, self.optsWithGlobals()));
  sub('remove <name>', 'unregister a loop; its runs stay').action((name, _, self) =>
    loops('remove')(name, self.optsWithGlobals()),
  );
}

function addAccountCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Accounts:');
  command('stats', 'show states, turns, cost and lines, by loop or agent')
    .addOption(new Option('--by <what>', 'what a row is (default: loop)').choices(['loop', 'agent']))
    .option('--loop <name>', 'only this loop')
    .option('--since <duration>', 'only runs that started at most this long ago', duration)
    .action(accounts('stats'));
  command('export', 'write a run to one file, with secrets masked, for a bug report or a replay')
    .argument('<run>', 'an id, the start of one, or `last`')
    .option('-o, --output <file>', 'where to write it; - is standard output (default: RUN.pawl.json)')
    .option('--max-size <megabytes>', 'leave out what does not fit (default: 20)', amount)
    .action(accounts('exportRun'));
  command('features', 'list what Pawl can do, with the stage and the default of each').action(
    accounts('features'),
  );
}

function addServiceCommands(program: Command): void {
  const command = commandsOf(program);
  program.commandsGroup('Service:');
  command('up', 'start the service')
    .option('--foreground', 'stay attached, logging to standard error')
    .option('--install', 'write a systemd user unit or launchd agent that keeps it up')
    .action((options) => (options.install ? install('install')(options) : service('up')(options)));
  command('down', 'stop the service').action(service('down'));
  const tokens = commandsOf(program.command('tokens').description("manage the API's tokens"));
  tokens('replace', 'replace both for good, and sign every browser out').action(service('replaceTokens'));
  command('worker', "take a fleet's runs on this host, until stopped")
    .option('--label <label>', 'a label that specs can ask for with runsOn; repeatable', repeated)
    .option('--name <name>', "what to call it (default: the host's name)")
    .action(fleet('worker'));
  command('workers', "list a fleet's workers").action(fleet('workers'));
  command('gc', 'remove what ended runs no longer need, or forget old ones')
    .option('--dry-run', 'only say what would go')
    .option(
      '--older-than <duration>',
      'only worktrees and settled branches of runs that ended this long ago',
      duration,
    )
    .option('--output-older-than <duration>', "when agents' output goes (default: 90d)", duration)
    .option(
      '--branches-older-than <duration>',
      'when a branch with unaccepted work goes (default: 14d)',
      duration,
    )
    .option('--forget <duration>', 'forget runs that ended this long ago, with their refs', duration)
    .option('--unaccepted', 'with --forget: also those whose changes were never accepted')
    .action(gc('gc'));
  program
    .command('mcp')
    .description('serve Pawl to an agent or an editor, over MCP on standard input and output')
    .option('--allow-approvals', 'let it answer approvals, which are meant for a person')
    .action(mcp('mcp'));
  command('doctor', 'check this machine').action(service('doctor'));
}
