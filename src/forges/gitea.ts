/** Gitea and Forgejo, by their API v1. */

import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Environment } from '../protocol/home.ts';
import { Api, answered, segments, text, time, unless } from './api.ts';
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
import { changesRequested, oldestFirst, User, whyNotMerged } from './shared.ts';

/** `label` keeps the branch's name after the branch is deleted, and `ref` does not. */
const Side = z.object({ label: z.string(), sha: text, repo_id: z.number() });
const Pull = z.object({
  number: z.number(),
  html_url: z.string(),
  body: text,
  state: z.string(),
  draft: z.boolean().default(false),
  merged: z.boolean(),
  user: User,
  merged_by: User,
  mergeable: z.boolean(),
  merge_base: text,
  updated_at: time,
  head: Side,
  base: Side,
});
const Said = z.object({ id: z.number(), user: User, body: text, html_url: text });
const Review = Said.extend({
  state: z.string(),
  submitted_at: time,
  comments_count: z.number(),
  official: z.boolean(),
  dismissed: z.boolean(),
});
const IssueComment = Said.extend({ created_at: time });
const LineComment = IssueComment.extend({
  path: z.string(),
  position: z.number(),
  original_position: z.number(),
});
const Status = z.object({
  id: z.number(),
  context: z.string(),
  status: z.string(),
  description: text,
  target_url: text,
});
const Branch = z.object({ commit: z.object({ id: z.string() }), required_approvals: z.number().default(0) });
const Linked = z.object({ id: z.number(), html_url: text });

/** An empty list can be null. */
const listOf = <T>(entry: z.ZodType<T>) =>
  z
    .array(entry)
    .nullish()
    .transform((all) => all ?? []);
const Statuses = z.object({ statuses: listOf(Status) }).transform((page) => page.statuses);
const Runs = z.object({ workflow_runs: listOf(Linked) }).transform((page) => page.workflow_runs);
const Jobs = z.object({ jobs: listOf(Linked) }).transform((page) => page.jobs);

const VERDICTS: Record<string, Comment['verdict']> = {
  APPROVED: 'approved',
  REQUEST_CHANGES: 'changes-requested',
};
const STATES: Record<string, Check['state']> = { pending: 'pending', success: 'passed', warning: 'passed' };
const ACTIONS_JOB = /\/actions\/runs\/\d+\/jobs\/\d+$/;
/** About as long as Gitea takes to try a merge after a push. */
const CONFLICT_CHECK_MS = 2000;

export class Gitea implements Forge {
  private readonly api: Api;
  private readonly repo: string;

  constructor(
    readonly address: ForgeAddress,
    token: string,
    env: Environment,
  ) {
    this.api = new Api(address, { authorization: `token ${token}` }, env);
    this.repo = `/repos/${segments(address.repository)}`;
  }

  async listOpen(): Promise<PullRequest[]> {
    return own(await this.api.list(listOf(Pull), `${this.repo}/pulls`, { state: 'open' }));
  }

  async listConflicting(): Promise<number[]> {
    const pulls = await this.api.list(listOf(Pull), `${this.repo}/pulls`, { state: 'open' });
    return pulls.filter(conflictOf).map(({ number }) => number);
  }

  /** Gitea cannot list by branch, so of the closed ones only the latest are looked at. */
  async listFrom(branch: string): Promise<PullRequest[]> {
    const open = await this.listOpen();
    const query = { state: 'closed', sort: 'recentupdate', limit: 50 };
    const closed = own(await this.api.get(listOf(Pull), `${this.repo}/pulls`, query));
    return [...open, ...closed].filter((pull) => pull.branch === branch);
  }

  async open({ branch, base, title, body, draft }: NewPullRequest): Promise<PullRequest | undefined> {
    const fields = { head: branch, base, body, title: draft ? `WIP: ${title}` : title };
    const pull = await unless([409], this.api.send('POST', `${this.repo}/pulls`, fields, Pull));
    return pull && pullOf(pull);
  }

  async whyCannotOpen(): Promise<string | undefined> {
    const Repository = z.object({ has_pull_requests: z.boolean(), archived: z.boolean() });
    const { has_pull_requests, archived } = await this.api.get(Repository, this.repo);
    if (has_pull_requests && !archived) return undefined;
    return `${this.address.repository} ${archived ? 'is archived' : 'has pull requests turned off'}. Change that in its settings, or deliver another way.`;
  }

  async setBody(number: number, body: string): Promise<void> {
    await this.api.send('PATCH', `${this.repo}/pulls/${number}`, { body });
  }

  /** Gitea passes over a name that it does not know. */
  async label(number: number, labels: string[]): Promise<void> {
    const add = () =>
      this.api.send(
        'POST',
        `${this.repo}/issues/${number}/labels`,
        { labels },
        listOf(z.object({ name: text })),
      );
    const has = (await add()).map(({ name }) => name);
    const missing = [...new Set(labels)].filter((name) => !has.includes(name));
    for (const name of missing)
      await this.api.send('POST', `${this.repo}/labels`, { name, color: '#ededed' });
    if (missing.length > 0) await add();
  }

  async state(number: number): Promise<PullRequestState> {
    const ask = () => this.api.get(Pull, `${this.repo}/pulls/${number}`);
    const first = await ask();
    // `mergeable` is also false while Gitea tries the merge, so a conflict is believed only if it lasts.
    const found = conflictOf(first) ? await sleep(CONFLICT_CHECK_MS).then(ask) : first;
    const pull = { ...pullOf(found), author: found.user };
    if (pull.state !== 'open') {
      const closedBy = found.merged ? found.merged_by.name : await this.closer(number);
      return { ...pull, conflict: false, reviewsAllow: false, closedBy };
    }
    const reviews = (await this.reviews(number)).filter(({ dismissed }) => !dismissed);
    const approvers = reviews.filter(({ state, official }) => state === 'APPROVED' && official);
    const needed = (await this.branch(pull.base))?.required_approvals ?? 0;
    const verdicts = reviews.map(({ user, state }) => ({ author: user, verdict: VERDICTS[state] }));
    return {
      ...pull,
      conflict: conflictOf(found),
      reviewsAllow:
        new Set(approvers.map(({ user }) => user.id)).size >= needed &&
        !(await changesRequested(this, verdicts)),
    };
  }

  async merge(number: number, method: MergeMethod, head: string): Promise<Merging> {
    try {
      await this.api.send('POST', `${this.repo}/pulls/${number}/merge`, { Do: method, head_commit_id: head });
      return { kind: 'merged' };
    } catch (error) {
      if (!answered(error, 403, 404, 405, 409)) throw error;
      const pull = await this.state(number);
      const merging = whyNotMerged(pull, head, error);
      // It says this of a conflict, and also while it looks for one.
      if (merging.kind !== 'refused' || !/try again later/i.test(error.message)) return merging;
      if (pull.conflict) return { kind: 'refused', reason: `It conflicts with ${pull.base}.` };
      throw new ForgeError('transient', error.message);
    }
  }

  async tip(branch: string): Promise<string | undefined> {
    return (await this.branch(branch))?.commit.id;
  }

  /** A job of Actions is a status too. A status names no branch, and a scheduled job sets none. */
  async checks(commit: string): Promise<Check[]> {
    const statuses = await this.api.list(Statuses, `${this.repo}/commits/${commit}/status`);
    return statuses.flatMap(({ id, context, status, description, target_url }): Check[] => {
      const job = ACTIONS_JOB.exec(target_url)?.[0];
      if (status === 'skipped' || (job && description === 'Has been skipped')) return [];
      return [
        {
          id: `status-${commit}-${id}`,
          name: job ? context.replace(/ \((push|pull_request\w*)\)$/, '') : context,
          state: job && description === 'Has been cancelled' ? 'cancelled' : (STATES[status] ?? 'failed'),
          summary: description,
          url: (target_url.startsWith('/') ? new URL(this.address.api).origin : '') + target_url || undefined,
          job: job && `${commit} ${job}`,
        },
      ];
    });
  }

  /** A status links to its job's page, whose numbers are not the API's. Only an owner may list runs to find those, and the page gives its log only in a public repository. */
  async log({ job }: Check): Promise<string | undefined> {
    const [commit, page] = job?.split(' ') ?? [];
    if (!page) return undefined;
    const find = async (shape: typeof Runs | typeof Jobs, path: string, link: string, head_sha?: string) =>
      (await unless([403, 404], this.api.list(shape, `${this.repo}/actions/${path}`, { head_sha })))?.find(
        ({ html_url }) => html_url.endsWith(link),
      );
    const run = await find(Runs, 'runs', page.replace(/\/jobs\/\d+$/, ''), commit);
    const found = run && (await find(Jobs, `runs/${run.id}/jobs`, page));
    const onSite = `/../../${segments(this.address.repository)}${page}/logs`;
    return this.api.log(found ? `${this.repo}/actions/jobs/${found.id}/logs` : onSite);
  }

  async comments(number: number): Promise<Comment[]> {
    const said = (kind: string, { id, user, body, html_url }: z.infer<typeof Said>) => ({
      id: `${kind}-${id}`,
      thread: `${kind}-${id}`,
      author: user,
      body,
      url: html_url || undefined,
    });
    const all: Comment[] = [];
    for (const review of await this.reviews(number)) {
      if (review.state === 'PENDING' || review.state === 'REQUEST_REVIEW') continue;
      all.push({
        ...said('review', review),
        createdAt: review.submitted_at,
        verdict: VERDICTS[review.state],
      });
      if (review.comments_count === 0) continue;
      const path = `${this.repo}/pulls/${number}/reviews/${review.id}/comments`;
      for (const each of await this.api.get(listOf(LineComment), path))
        all.push({
          ...said('line', each),
          // To Gitea, a thread is all that is said of one line.
          thread: `${each.position ? `new-${each.position}` : `old-${each.original_position}`} ${each.path}`,
          createdAt: each.created_at,
          file: each.path,
          line: each.position || each.original_position,
        });
    }
    const onWhole = await this.api.get(listOf(IssueComment), `${this.repo}/issues/${number}/comments`);
    return oldestFirst([
      ...all,
      ...onWhole.map((each) => ({ ...said('comment', each), createdAt: each.created_at })),
    ]);
  }

  async comment(number: number, body: string): Promise<void> {
    await this.api.send('POST', `${this.repo}/issues/${number}/comments`, { body });
  }

  /** A reply is a review of one comment. That would publish any review that the token's owner is drafting. */
  async reply(number: number, { thread }: Pick<Comment, 'thread'>, body: string): Promise<void> {
    const [, side, line, path] = /^(new|old)-(\d+) (.+)$/s.exec(thread) ?? [];
    const drafts = side ? (await this.reviews(number)).filter(({ state }) => state === 'PENDING') : [];
    const self = drafts.length > 0 && (await this.self());
    if (!side || drafts.some(({ user }) => user.name === self)) return this.comment(number, body);
    const comments = [{ path, body, [`${side}_position`]: Number(line) }];
    await this.api.send('POST', `${this.repo}/pulls/${number}/reviews`, { event: 'COMMENT', comments });
  }

  async canWrite(person: Person): Promise<boolean> {
    const path = `${this.repo}/collaborators/${encodeURIComponent(person.name)}/permission`;
    try {
      const { permission } = await this.api.get(z.object({ permission: z.string() }), path);
      return ['write', 'admin', 'owner'].includes(permission);
    } catch (error) {
      if (answered(error, 404)) return false;
      if (answered(error, 403)) return this.isListedWriter(person);
      throw error;
    }
  }

  async self(): Promise<string> {
    return (await this.api.get(User, '/user')).name;
  }

  /** Only an administrator may ask for another's permission. Those who can be assigned are the writers, and the members of any team that only reads. */
  private async isListedWriter({ id, name }: Person): Promise<boolean> {
    const assignable = await this.api.get(listOf(User), `${this.repo}/assignees`);
    if (!assignable.some((user) => user.id === id)) return false;
    const Team = z.object({ id: z.number(), units_map: z.record(z.string(), z.string()).nullish() });
    const teams = (await unless([405], this.api.get(listOf(Team), `${this.repo}/teams`))) ?? [];
    let unsure = false;
    for (const { id: team, units_map } of teams) {
      const writes = /write|admin|owner/.test(units_map?.['repo.code'] ?? '');
      const members = await unless([403, 404], this.api.list(listOf(User), `/teams/${team}/members`));
      const isIn = members?.some((user) => user.id === id);
      if (writes && isIn) return true;
      if (!writes && isIn !== false) unsure = true;
    }
    if (!unsure) return true;
    throw new ForgeError(
      'blocked',
      `Gitea does not tell this token whether ${name} may write to ${this.address.repository}. Make the token's account an administrator of the repository.`,
    );
  }

  private async closer(number: number): Promise<string | undefined> {
    const Event = z.object({ type: z.string(), user: User });
    const events = await this.api.list(listOf(Event), `${this.repo}/issues/${number}/timeline`);
    return events.findLast(({ type }) => type === 'close')?.user.name;
  }

  private branch(name: string) {
    return unless([404], this.api.get(Branch, `${this.repo}/branches/${segments(name)}`));
  }

  private reviews(number: number) {
    return this.api.list(listOf(Review), `${this.repo}/pulls/${number}/reviews`);
  }
}

/** A draft is never `mergeable`, and a branch that holds all of its base has no conflict with it. */
function conflictOf({
  state,
  mergeable,
  draft,
  merge_base,
  base,
}: z.infer<typeof Pull>): boolean | undefined {
  if (mergeable || state !== 'open') return false;
  return draft || merge_base === base.sha ? undefined : true;
}

function own(pulls: z.infer<typeof Pull>[]): PullRequest[] {
  return pulls.filter(({ head, base }) => head.repo_id === base.repo_id).map(pullOf);
}

function pullOf(pull: z.infer<typeof Pull>): PullRequest {
  return {
    number: pull.number,
    url: pull.html_url,
    body: pull.body,
    state: pull.merged ? 'merged' : pull.state === 'open' ? 'open' : 'closed',
    draft: pull.draft,
    branch: pull.head.label,
    head: pull.head.sha,
    base: pull.base.label,
    updatedAt: pull.updated_at,
  };
}
