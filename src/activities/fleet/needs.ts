/** Which workers can take a loop. */
import type { FleetWorker } from '../../protocol/fleet.ts';
import { shortList } from '../../protocol/text.ts';
import { type Plan, plansOf } from '../../spec/plan.ts';

/** What the plan needs that the worker has not, in words. Its child loops are placed by themselves. */
export function lacking(plan: Plan, worker: Pick<FleetWorker, 'runtimes' | 'labels'>): string[] {
  const { steps, gates, env, runsOn = [] } = plan;
  const agents = [...steps, ...gates].flatMap((each) => ('agent' in each ? [each.agent] : []));
  const runtimes = agents
    // A spec that says where its program is does not depend on the worker's PATH.
    .filter(({ bin }) => !bin && !env.PATH)
    .map(({ runtime }) => runtime)
    .filter((runtime) => !worker.runtimes.includes(runtime));
  const labels = runsOn.filter((label) => !worker.labels.includes(label));
  return [
    ...new Set([
      ...runtimes.map((name) => `the runtime ${name}`),
      ...labels.map((name) => `the label ${name}`),
    ]),
  ];
}

export function childWithoutWorker(plan: Plan, workers: FleetWorker[]): Plan | undefined {
  const fits = (child: Plan) =>
    workers.some((worker) => worker.state === 'up' && lacking(child, worker).length === 0);
  return plansOf(plan)
    .slice(1)
    .find((child) => !fits(child));
}

export function whyNone(what: string, plan: Plan, workers: FleetWorker[]): string {
  const reasons = workers.map((worker) => {
    const lacks = lacking(plan, worker);
    return `${worker.name} ${lacks.length > 0 ? `lacks ${lacks.join(' and ')}` : 'is down'}`;
  });
  return `No worker can take ${what}: ${shortList(reasons, 5)}.`;
}
