/** The command line. Each command's code is loaded only when it runs, so that the rest start fast. */

import { Command } from 'commander';
import { thisBuild } from '../protocol/build.ts';
import { addAccountCommands } from './usage/accounts.ts';
import { addLoopCommands } from './usage/loops.ts';
import { addMemoryCommands } from './usage/memory.ts';
import { addRunCommands } from './usage/runs.ts';
import { addServiceCommands } from './usage/service.ts';
import { addSpecCommands } from './usage/specs.ts';

export function createProgram(): Command {
  const program = new Command('pawl')
    .description('Runs coding agents in loops that end on evidence.')
    .version(thisBuild().version)
    .exitOverride()
    .showHelpAfterError('Add --help for usage.');
  addSpecCommands(program);
  addRunCommands(program);
  addMemoryCommands(program);
  addLoopCommands(program);
  addAccountCommands(program);
  addServiceCommands(program);
  return program;
}
