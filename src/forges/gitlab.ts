/** GitLab, by its REST API v4. */

import { z } from 'zod';
import type { Environment } from '../protocol/home.ts';
import { Api, answered, text, time, unless } from './api.ts';
import type {
  Check,
  Comment,
  Forge,
  ForgeAddress,
  MergeMethod,
  Merging,
  NewPullRequest,
  Person,
  PullRequest,
  PullRequestState,
} from './forge.ts';
import { changesRequested, latest, oldestFirst, whyNotMerged } from './shared.ts';

const User = z
  .object({ username: z.string(), id: z.number() })
  .transform(({ username, id }): Person => ({ name: username, id }));
const Pipeline = z.object({
  id: z.number(),
  sha: z.string(),
  ref: z.string(),
  status: z.string(),
  source: text,
  web_url: text,
});
const MergeRequest = z.object({
  iid: z.number(),
  web_url: z.string(),
  description: text,
  state: z.string(),
  draft: z.boolean().default(false),
  source_branch: z.string(),
  target_branch: z.string(),
  source_project_id: z.number().nullish(),
  target_project_id: z.number(),
  sha: text,
  updated_at: time,
  author: User,
  merge_status: text,
  detailed_merge_status: text,
  merge_user: User.nullish().catch(null),
  closed_by: User.nullish().catch(null),
  head_pipeline: Pipeline.nullish(),
});
/** A job, or a status that another service set. */
const Status = z.object({
  id: z.number(),
  name: z.string(),
  status: z.string(),
  pipeline_id: z.number().nullish(),
  allow_failure: z.boolean().nullish(),
  description: text,
  target_url: text,
});
const Note = z.object({
  id: z.number(),
  body: text,
  author: User,
  created_at: time,
  system: z.boolean(),
  position: z
    .object({
      new_path: text,
      old_path: text,
      new_line: z.number().nullish(),
      old_line: z.number().nullish(),
    })
    .nullish(),
});
const Discussion = z.object({ id: z.string(), individual_note: z.boolean(), notes: z.array(Note) });
const Project = z.object({
  archived: z.boolean().nullish(),
  merge_requests_access_level: text,
  merge_method: text,
});

/** A reviewer's verdict is one of GitLab's own notes. */
const VERDICTS = new Map<string, Comment['verdict']>([
  ['approved this merge request', 'approved'],
  ['requested changes', 'changes-requested'],
]);
const STATES: Record<string, Check['state']> = {
  success: 'passed',
  failed: 'failed',
  canceled: 'cancelled',
};
const CONFLICTS: Record<string, boolean> = { can_be_merged: false, cannot_be_merged: true };
const STARTED_BY_CHANGE = ['push', 'merge_request_event', 'external'];
const DEVELOPER = 30;

export class GitLab implements Forge {
  private readonly api: Api;
  private readonly project: string;

  constructor(
    readonly address: ForgeAddress,
    token: string,
    env: Environment,
  ) {
    this.api = new Api(address, { authorization: `Bearer ${token}` }, env);
    this.project = `/projects/${encodeURIComponent(address.repository)}`;
  }

  listOpen(): Promise<PullRequest[]> {
    return this.list({ state: 'opened' });
  }

  listFrom(branch: string): Promise<PullRequest[]> {
    return this.list({ state: 'all', source_branch: branch });
  }

  async open({ branch, base, title, body, draft }: NewPullRequest): Promise<PullRequest | undefined> {
    const fields = {
      source_branch: branch,
      target_branch: base,
      title: draft ? `Draft: ${title}` : title,
      description: inert(body),
    };
    const made = await unless(
      [409],
      this.api.send('POST', `${this.project}/merge_requests`, fields, MergeRequest),
    );
    return made && pullOf(made);
  }

  async whyCannotOpen(): Promise<string | undefined> {
    const { archived, merge_requests_access_level } = await this.api.get(Project, this.project);
    if (!archived && merge_requests_access_level !== 'disabled') return undefined;
    return `${this.address.repository} ${archived ? 'is archived' : 'has merge requests turned off'}. Change that in its settings, or deliver another way.`;
  }

  async setBody(number: number, body: string): Promise<void> {
    await this.api.send('PUT', this.request(number), { description: inert(body) });
  }

  async label(number: number, labels: string[]): Promise<void> {
    await this.api.send('PUT', this.request(number), { add_labels: labels.join(',') });
  }

  async state(number: number): Promise<PullRequestState> {
    const found = await this.api.get(MergeRequest, this.request(number));
    const pull = { ...pullOf(found), author: found.author };
    if (pull.state !== 'open') {
      const closer = pull.state === 'merged' ? found.merge_user : found.closed_by;
      return { ...pull, conflict: false, reviewsAllow: false, closedBy: closer?.name };
    }
    // On the free tier a request for changes blocks nothing, so the notes are read too.
    const reviewsAllow =
      found.detailed_merge_status === 'mergeable' &&
      !(await changesRequested(this, await this.comments(number)));
    return { ...pull, conflict: CONFLICTS[found.merge_status], reviewsAllow };
  }

  /** The project's settings say whether a merge makes a merge commit. A request can only add a squash. */
  async merge(number: number, method: MergeMethod, head: string): Promise<Merging> {
    if (method === 'rebase' && (await this.api.get(Project, this.project)).merge_method === 'merge')
      return {
        kind: 'refused',
        reason: `${this.address.repository} merges with a merge commit. Set its merge method to fast-forward, or use merge or squash.`,
      };
    try {
      await this.api.send('PUT', `${this.request(number)}/merge`, { sha: head, squash: method === 'squash' });
      return { kind: 'merged' };
    } catch (error) {
      if (!answered(error, 401, 403, 405, 406, 409, 422)) throw error;
      return whyNotMerged(await this.state(number), head, error);
    }
  }

  async tip(branch: string): Promise<string | undefined> {
    const Branch = z.object({ commit: z.object({ id: z.string() }) });
    const path = `${this.project}/repository/branches/${encodeURIComponent(branch)}`;
    return (await unless([404], this.api.get(Branch, path)))?.commit.id;
  }

  async checks(commit: string, branch?: string): Promise<Check[]> {
    const checks: Check[] = [];
    for (const pipeline of await this.pipelines(commit, branch)) {
      const path = `${this.project}/repository/commits/${pipeline.sha}/statuses`;
      const statuses = await this.api.list(z.array(Status), path, { pipeline_id: pipeline.id });
      const jobs = statuses
        .filter(({ pipeline_id }) => (pipeline_id ?? pipeline.id) === pipeline.id)
        .filter(
          ({ status, allow_failure }) => status !== 'skipped' && (!allow_failure || status === 'success'),
        )
        .map(
          ({ id, name, status, description, target_url }): Check => ({
            id: `job-${id}`,
            name,
            state: STATES[status] ?? 'pending',
            summary: description,
            url: target_url || pipeline.web_url,
            job: `${id}`,
          }),
        );
      checks.push(...jobs);
      // A pipeline has more to say than its jobs while some are yet to be made, or if it could not start.
      const state = STATES[pipeline.status] ?? 'pending';
      if (pipeline.status !== 'skipped' && state !== 'passed' && !jobs.some((job) => job.state === state))
        checks.push({
          id: `pipeline-${pipeline.id}`,
          name: 'pipeline',
          state,
          summary: pipeline.status,
          url: pipeline.web_url,
        });
    }
    return checks;
  }

  async log({ job }: Check): Promise<string | undefined> {
    return job && this.api.log(`${this.project}/jobs/${job}/trace`);
  }

  async comments(number: number): Promise<Comment[]> {
    const discussions = await this.api.list(z.array(Discussion), `${this.request(number)}/discussions`);
    return oldestFirst(
      discussions.flatMap(({ id, individual_note, notes }) =>
        notes.map(({ position, ...note }) => ({
          id: `note-${note.id}`,
          thread: individual_note ? `note-${note.id}` : `discussion-${id}`,
          author: note.author,
          createdAt: note.created_at,
          body: note.system ? '' : note.body,
          file: position?.new_path || position?.old_path || undefined,
          line: position?.new_line ?? position?.old_line ?? undefined,
          verdict: note.system ? VERDICTS.get(note.body) : undefined,
        })),
      ),
    );
  }

  async comment(number: number, body: string): Promise<void> {
    await this.api.send('POST', `${this.request(number)}/notes`, { body: inert(body) });
  }

  /** A reply under a lone note would make it an open thread, which can block the merge. */
  async reply(number: number, { thread }: Pick<Comment, 'thread'>, body: string): Promise<void> {
    const discussion = /^discussion-(\w+)$/.exec(thread)?.[1];
    if (!discussion) return this.comment(number, body);
    await this.api
      .send('POST', `${this.request(number)}/discussions/${discussion}/notes`, { body: inert(body) })
      .catch((error) => (answered(error, 404) ? this.comment(number, body) : Promise.reject(error)));
  }

  async canWrite({ id }: Person): Promise<boolean> {
    const Member = z.object({ access_level: z.number() });
    const member = await unless([404], this.api.get(Member, `${this.project}/members/all/${id}`));
    return (member?.access_level ?? 0) >= DEVELOPER;
  }

  async self(): Promise<string> {
    return (await this.api.get(User, '/user')).name;
  }

  /** The latest of each kind. A merge request's own pipeline may run on a merge of the commit, and not on the commit. */
  private async pipelines(commit: string, branch?: string) {
    // With CI turned off, GitLab refuses the list.
    const listed = await unless(
      [403],
      this.api.list(z.array(Pipeline), `${this.project}/pipelines`, { sha: commit }),
    );
    const found = (listed ?? []).filter(
      ({ source, ref }) => STARTED_BY_CHANGE.includes(source) && (!branch || ref === branch),
    );
    const pulls = branch ? await this.list({ state: 'opened', source_branch: branch }) : [];
    for (const { number } of pulls.filter(({ head }) => head === commit)) {
      const pipeline = (await this.api.get(MergeRequest, this.request(number))).head_pipeline;
      if (!pipeline?.ref.startsWith('refs/merge-requests/')) continue;
      const Commit = z.object({ parent_ids: z.array(z.string()) });
      const merges = async () =>
        (await this.api.get(Commit, `${this.project}/repository/commits/${pipeline.sha}`)).parent_ids;
      if (pipeline.sha === commit || (await merges()).includes(commit)) found.push(pipeline);
    }
    return latest(found, ({ source, ref }) => `${source} ${ref}`);
  }

  private async list(query: Record<string, string>): Promise<PullRequest[]> {
    const all = await this.api.list(z.array(MergeRequest), `${this.project}/merge_requests`, query);
    return all.filter((each) => each.source_project_id === each.target_project_id).map(pullOf);
  }

  private request(number: number): string {
    return `${this.project}/merge_requests/${number}`;
  }
}

/** GitLab obeys a line such as `/merge` or `/approve` with the token's rights, and an agent wrote much of this text. */
function inert(body: string): string {
  return body.replaceAll('\r', '').replace(/^([ \t]*)(\/\w+(?![\w/.]))/gm, '$1\\$2');
}

function pullOf(request: z.infer<typeof MergeRequest>): PullRequest {
  return {
    number: request.iid,
    url: request.web_url,
    body: request.description,
    // `locked` is the moment of a merge.
    state: request.state === 'merged' || request.state === 'closed' ? request.state : 'open',
    draft: request.draft,
    branch: request.source_branch,
    head: request.sha,
    base: request.target_branch,
    updatedAt: request.updated_at,
  };
}
