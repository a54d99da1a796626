/** Any agent that speaks the Agent Client Protocol, started by the shell command `agent.run`. */
import type { Runtime } from '../runtime.ts';

export const acp: Runtime = {
  async run(request, host) {
    const { run } = request.agent;
    if (run === undefined) throw new Error('The plan of an acp agent has no `run`.');
    // Only a run that uses the SDK pays for loading it.
    const { Turn } = await import('./turn.ts');
    return new Turn(request, host).take(run);
  },
};
