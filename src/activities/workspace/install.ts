/** What prepares a new checkout: the spec's `setup` or, without one, the install that its files call for. */
import { folderAt, installOf } from '../../ecosystems/index.ts';
import { commandsOf } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type Execution, runCommand } from '../attempt/command.ts';
import type { Place } from './workspace.ts';

export interface SetupCommand {
  /** For messages. */
  name: string;
  command: string;
  place: Place;
  /** Pawl chose it, so its failure says nothing against the spec. */
  detected: boolean;
}

export type Setup = SetupCommand & Execution;

const DEPENDENCY_FOLDER = /(^|\/)(node_modules|\.?venv|vendor)(\/|$)/;
const LOCK_FILE = /[.-]lock(\.json|\.yaml|b)?$|^go\.sum$/;

export function setupOf({ plan, env }: Attempt, place: Place): SetupCommand | undefined {
  const { setup, copy } = plan.workspace;
  if (setup !== undefined) return { name: 'workspace.setup', command: setup, place, detected: false };
  if (copy.some((path) => DEPENDENCY_FOLDER.test(path))) return undefined;
  // A folder without a lock file of its own may be one package of the root's workspace.
  const standsAlone = folderAt(place.cwd, env).names.some((name) => LOCK_FILE.test(name));
  for (const cwd of new Set(standsAlone ? [place.cwd] : [place.root, place.cwd])) {
    const command = installOf(folderAt(cwd, env), commandsOf(plan.gates), plan.env);
    if (command) return { name: `\`${command}\``, command, place: { ...place, cwd }, detected: true };
  }
  return undefined;
}

/** Undefined if there is nothing to run, or if the install fails as it did at the base: the gates may do without. */
export async function setUp(attempt: Attempt, place: Place): Promise<Setup | undefined> {
  const setup = setupOf(attempt, place);
  if (!setup) return undefined;
  const execution = await runCommand(attempt, { tool: 'setup', ...setup });
  return !execution.ok && setup.detected && attempt.run.installFailed
    ? undefined
    : { ...setup, ...execution };
}
