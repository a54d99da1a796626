/** A commit's checks on GitHub: its statuses, its check runs, and the runs of Actions that say what started those. */

import { z } from 'zod';
import { type Api, text, unless } from './api.ts';
import type { Check } from './forge.ts';
import { latest } from './shared.ts';

const Progress = z.object({ id: z.number(), name: text, status: text, conclusion: text, html_url: text });
const CheckRun = Progress.extend({
  check_suite: z.object({ id: z.number() }).nullish(),
  app: z.object({ slug: text }).nullish(),
  output: z.object({ title: text, summary: text }),
});
const Repository = z.object({ id: z.number() }).nullish();
const WorkflowRun = Progress.extend({
  workflow_id: z.number(),
  check_suite_id: z.number().optional(),
  run_attempt: z.number().default(1),
  event: z.string(),
  head_branch: text,
  repository: Repository,
  head_repository: Repository,
});
const Status = z.object({
  id: z.number(),
  context: z.string(),
  state: z.string(),
  description: text,
  target_url: text,
});
const CheckRuns = z.object({ check_runs: z.array(CheckRun) }).transform((page) => page.check_runs);
const WorkflowRuns = z
  .object({ workflow_runs: z.array(WorkflowRun) })
  .transform((page) => page.workflow_runs);
const Statuses = z.object({ statuses: z.array(Status) }).transform((page) => page.statuses);

/** Schedules, Dependabot and the like attach their runs to a commit too, but no change to it runs them again. */
const STARTED_BY_CHANGE = ['push', 'pull_request', 'pull_request_target'];
const MAX_SUMMARY_CHARS = 4000;

export async function checksOn(api: Api, repo: string, commit: string, branch?: string): Promise<Check[]> {
  const statuses = await api.list(Statuses, `${repo}/commits/${commit}/status`);
  const checkRuns = await api.list(CheckRuns, `${repo}/commits/${commit}/check-runs`);
  // A server may have no Actions, and a token no leave to read them. Every check run then counts.
  const runs =
    (await unless([403, 404], api.list(WorkflowRuns, `${repo}/actions/runs`, { head_sha: commit }))) ?? [];

  // Neither a fork's run of the same commit nor one that was skipped, as for a label, replaces a verdict.
  const counted = runs
    .filter(
      ({ event, head_branch }) => STARTED_BY_CHANGE.includes(event) && (!branch || head_branch === branch),
    )
    .filter((run) => run.head_repository?.id === run.repository?.id && stateOf(run) !== undefined);
  const ofActions = latest(counted, (run) => `${run.workflow_id} ${run.event}`).flatMap((run) => {
    const jobs = checkRuns
      .filter((job) => job.check_suite && job.check_suite.id === run.check_suite_id)
      .flatMap((job) => checkOf(job, `${run.name} / ${job.name}`));
    // A run has more to say than its jobs while some are yet to be made, or if it could not start.
    const state = stateOf(run);
    if (!state || state === 'passed' || jobs.some((job) => job.state === state)) return jobs;
    const id = `run-${run.id}-${run.run_attempt}`;
    return [...jobs, { id, name: run.name, state, summary: run.conclusion, url: run.html_url }];
  });

  const suites = new Set(runs.map((run) => run.check_suite_id));
  const others = checkRuns.filter((each) => !suites.has(each.check_suite?.id ?? 0));
  // Jobs of two workflows can share a name, so only a suite's own job replaces one.
  const sameCheck = ({ app, check_suite, name }: z.infer<typeof CheckRun>) =>
    `${app?.slug === 'github-actions' ? check_suite?.id : app?.slug} ${name}`;
  return [
    ...ofActions,
    ...latest(others, sameCheck).flatMap((each) => checkOf(each, each.name)),
    ...statuses.map(
      ({ id, context, state, description, target_url }): Check => ({
        id: `status-${id}`,
        name: context,
        state: state === 'success' ? 'passed' : state === 'pending' ? 'pending' : 'failed',
        summary: description,
        url: target_url || undefined,
      }),
    ),
  ];
}

function checkOf(run: z.infer<typeof CheckRun>, name: string): Check[] {
  const state = stateOf(run);
  if (!state) return [];
  const summary = `${run.output.title}\n${run.output.summary}`.trim().slice(0, MAX_SUMMARY_CHARS);
  const job = run.app?.slug === 'github-actions' ? `${run.id}` : undefined;
  return [{ id: `check-${run.id}`, name, state, summary, url: run.html_url || undefined, job }];
}

/** Undefined for one that was skipped. */
function stateOf({ status, conclusion }: z.infer<typeof Progress>): Check['state'] | undefined {
  if (status !== 'completed' || conclusion === 'action_required') return 'pending';
  if (conclusion === 'skipped' || conclusion === 'neutral') return undefined;
  if (conclusion === 'cancelled' || conclusion === 'stale') return 'cancelled';
  return conclusion === 'success' ? 'passed' : 'failed';
}
