import type { RuntimeName } from '../spec/plan.ts';
import { command } from './command.ts';
import { failed } from './events.ts';
import type { Runtime } from './runtime.ts';
import { scripted } from './scripted.ts';

const unwritten: Runtime = { run: async () => failed('broken', 'This runtime has no adapter yet.') };

export const RUNTIMES: Record<RuntimeName, Runtime> = {
  claude: unwritten,
  codex: unwritten,
  command,
  scripted,
};
