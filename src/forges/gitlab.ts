/** GitLab, by its REST API v4. */

import { z } from 'zod';
import type { Environment } from '../protocol/home.ts';
import { Api, answered, text, time, unless } from './api.ts';
import {
  type Check,
  type Comment,
  type Forge,
  type ForgeAddress,
  ForgeError,
  type MergeMethod,
  type Merging,
  type NewPullRequest,
  type Person,
  type PullRequest,
  type PullRequestState,
} from './forge.ts';
import { checksOn, Pipeline } from './gitlab-checks.ts';
import { changesRequested, oldestFirst, whyNotMerged } from './shared.ts';

const User = z
  .object({ username: z.string(), id: z.number() })
  .transform(({ username, id }): Person => ({ name: username, id }));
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
const Note = z.object({
  id: z.number(),
  body: text,
  author: User,
  created_at: time,
  system: z.boolean(),
  internal: z.boolean().nullish(),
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
const CONFLICTS: Record<string, boolean> = {
  can_be_merged: false,
  cannot_be_merged: true,
  mergeable: false,
  conflict: true,
};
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

  async listConflicting(): Promise<number[]> {
    const query = { state: 'opened', with_merge_status_recheck: 'true' };
    const all = await this.api.list(z.array(MergeRequest), `${this.project}/merge_requests`, query);
    return all.filter(conflictOf).map(({ iid }) => iid);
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
    return { ...pull, conflict: conflictOf(found), reviewsAllow };
  }

  /** The project's settings say whether a merge makes a merge commit. A request can only add a squash. */
  async merge(number: number, method: MergeMethod, head: string): Promise<Merging> {
    if (method === 'rebase' && (await this.api.get(Project, this.project)).merge_method === 'merge')
      return {
        kind: 'refused',
        reason: `${this.address.repository} merges with a merge commit. Set its merge method to fast-forward, or use merge or squash.`,
      };
    try {
      const fields = { sha: head, squash: method === 'squash' };
      const { state } = await this.api.send('PUT', `${this.request(number)}/merge`, fields, MergeRequest);
      if (state === 'merged') return { kind: 'merged' };
      throw new ForgeError('transient', 'GitLab has taken the request to merge, and has not merged yet.');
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
    const pulls = branch ? await this.list({ state: 'opened', source_branch: branch }) : [];
    const requests = pulls.filter(({ head }) => head === commit).map(({ number }) => number);
    const heads: Pipeline[] = [];
    for (const number of requests) {
      const { head_pipeline } = await this.api.get(MergeRequest, this.request(number));
      if (head_pipeline) heads.push(head_pipeline);
    }
    return checksOn(this.api, this.project, { commit, branch, requests, heads });
  }

  async log({ job }: Check): Promise<string | undefined> {
    return job && this.api.log(`${this.project}/jobs/${job}/trace`);
  }

  async comments(number: number): Promise<Comment[]> {
    const discussions = await this.api.list(z.array(Discussion), `${this.request(number)}/discussions`);
    return oldestFirst(
      discussions.flatMap(({ id, individual_note, notes }) =>
        // The answer to an internal note would be public.
        notes
          .filter(({ internal }) => !internal)
          .map(({ position, ...note }) => ({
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

/** `merge_status` is deprecated, but the detailed one names only the first obstacle, which may be another. */
function conflictOf({
  merge_status,
  detailed_merge_status,
}: z.infer<typeof MergeRequest>): boolean | undefined {
  return CONFLICTS[merge_status] ?? CONFLICTS[detailed_merge_status];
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
