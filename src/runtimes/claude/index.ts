/** Claude Code, in print mode. */
import { runJsonLines } from '../json-lines.ts';
import type { Runtime } from '../runtime.ts';
import { failure } from './errors.ts';
import { launchOf } from './launch.ts';
import { ClaudeReader } from './reader.ts';

export const claude: Runtime = {
  install:
    'Install Claude Code with `npm install -g @anthropic-ai/claude-code`, then run `claude auth login`.',

  async run(request, host) {
    // The program takes only a cap above zero.
    if (request.maxCostUsd !== undefined && request.maxCostUsd <= 0) {
      return { kind: 'failed', failure: failure('budget', 'Nothing is left to spend.') };
    }
    return runJsonLines(await launchOf(request), new ClaudeReader(request, host), host);
  },
};
