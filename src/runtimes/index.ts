import type { RuntimeName } from '../spec/plan.ts';
import { acp } from './acp/index.ts';
import { claude } from './claude/index.ts';
import { codex } from './codex/index.ts';
import { command } from './command.ts';
import { brokenIfRejectedAtOnce } from './failures.ts';
import { opencode } from './opencode/index.ts';
import { pi } from './pi/index.ts';
import type { Runtime } from './runtime.ts';
import { scripted } from './scripted.ts';

export const RUNTIMES: Record<RuntimeName, Runtime> = {
  claude: brokenIfRejectedAtOnce(claude),
  codex: brokenIfRejectedAtOnce(codex),
  pi: brokenIfRejectedAtOnce(pi),
  opencode: brokenIfRejectedAtOnce(opencode),
  acp: brokenIfRejectedAtOnce(acp),
  command,
  scripted,
};
