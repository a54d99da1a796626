/** Which workers can take a loop. */
import type { FleetWorker } from '../../protocol/fleet.ts';
import { shortList } from '../../protocol/text.ts';
import { agentsOf, judgesOf, plansOf } from '../../spec/plan/parts.ts';
import type { Plan } from '../../spec/plan.ts';

/** What the plan needs that the worker has not, in words. */
export function lacking(plan: Plan, worker: Pick<FleetWorker, 'runtimes' | 'labels'>): string[] {
  // A spec that says where its program is does not depend on the worker's PATH.
  const agents = plan.env.PATH ? [] : [...agentsOf(plan), ...judgesOf(plan)].filter(({ bin }) => !bin);
  const runtimes = agents
    .map(({ runtime }) => runtime)
    .filter((runtime) => !worker.runtimes.includes(runtime));
  const labels = plansOf(plan)
    .flatMap(({ runsOn = [] }) => runsOn)
    .filter((label) => !worker.labels.includes(label));
  return [
    ...new Set([
      ...runtimes.map((name) => `the runtime ${name}`),
      ...labels.map((name) => `the label ${name}`),
    ]),
  ];
}

export function whyNone(plan: Plan, workers: FleetWorker[]): string {
  const reasons = workers.map((worker) => {
    const lacks = lacking(plan, worker);
    return `${worker.name} ${lacks.length > 0 ? `lacks ${lacks.join(' and ')}` : 'is down'}`;
  });
  return `No worker can take this run: ${shortList(reasons, 5)}.`;
}
