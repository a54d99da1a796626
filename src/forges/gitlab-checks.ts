/** A commit's checks on GitLab: the jobs and statuses of its pipelines, and of their children. */

import { z } from 'zod';
import { type Api, text, unless } from './api.ts';
import type { Check } from './forge.ts';
import { latest } from './shared.ts';

export const Pipeline = z.object({
  id: z.number(),
  project_id: z.number().nullish(),
  sha: z.string(),
  ref: z.string(),
  status: z.string(),
  source: text,
  web_url: text,
});
export type Pipeline = z.infer<typeof Pipeline>;

/** A job, or a status that another service set. */
const Job = z.object({
  id: z.number(),
  name: z.string(),
  status: z.string(),
  pipeline_id: z.number().nullish(),
  allow_failure: z.boolean().nullish(),
  description: text,
  target_url: text,
  web_url: text,
});
const Bridge = Job.extend({ downstream_pipeline: Pipeline.nullish() });
const Commit = z.object({ parent_ids: z.array(z.string()) });

const STATES: Record<string, Check['state']> = { success: 'passed', failed: 'failed', canceled: 'cancelled' };
const STARTED_BY_CHANGE = ['push', 'merge_request_event', 'external'];
/** GitLab's own limit. */
const MAX_NESTING = 2;

interface Place {
  commit: string;
  branch?: string;
  /** The numbers of the branch's merge requests that have the commit at their head, and their head pipelines. */
  requests: number[];
  heads: Pipeline[];
}

export async function checksOn(api: Api, project: string, place: Place): Promise<Check[]> {
  const checks: Check[] = [];
  for (const pipeline of await pipelinesOn(api, project, place))
    checks.push(...(await checksIn(api, project, pipeline, [])));
  return checks;
}

/** The latest of each kind. A merge request's own pipeline may run on a merge of the commit, and not on the commit. */
async function pipelinesOn(api: Api, project: string, { commit, branch, requests, heads }: Place) {
  // With CI turned off, GitLab refuses the list.
  const listed = await unless([403], api.list(z.array(Pipeline), `${project}/pipelines`, { sha: commit }));
  const refs = [branch, ...requests.map((number) => `refs/merge-requests/${number}/head`)];
  const found = (listed ?? []).filter(
    ({ source, ref }) => STARTED_BY_CHANGE.includes(source) && (!branch || refs.includes(ref)),
  );
  for (const pipeline of heads.filter(({ ref }) => ref.startsWith('refs/merge-requests/'))) {
    const merges = async () =>
      (await api.get(Commit, `${project}/repository/commits/${pipeline.sha}`)).parent_ids;
    if (pipeline.sha === commit || (await merges()).includes(commit)) found.push(pipeline);
  }
  return latest(
    found.filter(({ status }) => status !== 'skipped'),
    ({ source, ref }) => `${source} ${ref}`,
  );
}

/** `above` names the jobs that started it. By default such a job passes as soon as it has, and no list of the commit's has the child. */
async function checksIn(api: Api, project: string, pipeline: Pipeline, above: string[]): Promise<Check[]> {
  const path = `${project}/pipelines/${pipeline.id}`;
  const nameOf = (name: string) => [...above, name].join(' / ');
  const all = await (above.length > 0
    ? api.list(z.array(Job), `${path}/jobs`)
    : api.list(z.array(Job), `${project}/repository/commits/${pipeline.sha}/statuses`, {
        pipeline_id: pipeline.id,
      }));
  const checks = all
    // Before 17.9 GitLab passes over that parameter.
    .filter(({ pipeline_id }) => (pipeline_id ?? pipeline.id) === pipeline.id)
    .filter(({ status, allow_failure }) => status !== 'skipped' && (!allow_failure || status === 'success'))
    .map(
      ({ id, name, status, description, target_url, web_url }): Check => ({
        id: `job-${id}`,
        name: nameOf(name),
        state: STATES[status] ?? 'pending',
        summary: description,
        url: target_url || web_url || pipeline.web_url,
        job: `${id}`,
      }),
    );

  const bridges = above.length < MAX_NESTING ? await api.list(z.array(Bridge), `${path}/bridges`) : [];
  for (const { name, allow_failure, downstream_pipeline: child } of bridges)
    if (child && !allow_failure && child.sha === pipeline.sha && child.project_id === pipeline.project_id)
      checks.push(...(await checksIn(api, project, child, [...above, name])));

  // A pipeline has more to say than its jobs while some are yet to be made, or if it could not start.
  const { id, status, web_url: url } = pipeline;
  const state = STATES[status] ?? 'pending';
  if (status === 'skipped' || state === 'passed' || checks.some((each) => each.state === state))
    return checks;
  return [...checks, { id: `pipeline-${id}`, name: nameOf('pipeline'), state, summary: status, url }];
}
