/** Claude Code, in print mode. */
import { runJsonLines } from '../json-lines.ts';
import type { Runtime } from '../runtime.ts';
import { failure } from './errors.ts';
import { launchOf } from './launch.ts';
import { Meter } from './meter.ts';
import { ClaudeReader } from './reader.ts';

export const claude: Runtime = {
  install:
    'Install Claude Code with `npm install -g @anthropic-ai/claude-code`, then run `claude auth login`.',

  async run(request, host) {
    const meter = await Meter.start(request, host);
    const maxCostUsd = request.maxCostUsd === undefined ? undefined : request.maxCostUsd - meter.costUsd;
    // The program takes only a cap above zero.
    if (maxCostUsd !== undefined && maxCostUsd <= 0) {
      return { kind: 'failed', failure: failure('budget', 'Nothing is left to spend.') };
    }
    const launch = await launchOf({ ...request, maxCostUsd });
    const result = await runJsonLines(launch, new ClaudeReader(request, host, meter), host);
    if (result.kind === 'failed') await meter.close();
    return result;
  },
};
