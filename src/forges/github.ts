/** GitHub, and GitHub Enterprise, by their REST API. */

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
import { checksOn } from './github-checks.ts';
import { changesRequested, oldestFirst, User, whyNotMerged } from './shared.ts';

const Side = z.object({ ref: z.string(), sha: text, repo: z.object({ id: z.number() }).nullish() });
const Pull = z.object({
  number: z.number(),
  html_url: z.string(),
  body: text,
  state: z.string(),
  draft: z.boolean().default(false),
  merged_at: z.string().nullish(),
  updated_at: time,
  head: Side,
  base: Side,
  user: User,
  mergeable: z.boolean().nullish(),
  mergeable_state: text,
});
const Said = z.object({ id: z.number(), user: User, body: text, html_url: z.string() });
const Review = Said.extend({ state: z.string(), submitted_at: time.nullish() });
const IssueComment = Said.extend({ created_at: time });
const LineComment = IssueComment.extend({
  pull_request_review_id: z.number().nullish(),
  in_reply_to_id: z.number().nullish(),
  path: z.string(),
  line: z.number().nullish(),
  original_line: z.number().nullish(),
});

const VERDICTS: Record<string, Comment['verdict']> = {
  APPROVED: 'approved',
  CHANGES_REQUESTED: 'changes-requested',
};

const CONFLICTS_QUERY = `query ($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: OPEN, first: 100, after: $after, orderBy: { field: CREATED_AT, direction: DESC }) {
      nodes { number mergeable }
      pageInfo { hasNextPage endCursor }
    }
  }
}`;
const Conflicts = z.object({
  repository: z.object({
    pullRequests: z.object({
      nodes: z.array(z.object({ number: z.number(), mergeable: z.string() }).nullable()),
      pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: text }),
    }),
  }),
});
const MAX_CONFLICT_PAGES = 5;

const ACTIONS_SETTING =
  'GitHub Actions may not open pull requests here. Turn on "Allow GitHub Actions to create and approve pull requests" under Settings, Actions, General, in the repository and its organisation, or use another token.';

export class GitHub implements Forge {
  private readonly api: Api;
  private readonly repo: string;

  constructor(
    readonly address: ForgeAddress,
    token: string,
    private readonly env: Environment,
  ) {
    this.api = new Api(
      address,
      { authorization: `Bearer ${token}`, accept: 'application/vnd.github+json' },
      env,
    );
    this.repo = `/repos/${segments(address.repository)}`;
  }

  listOpen(): Promise<PullRequest[]> {
    return this.list({ state: 'open' });
  }

  /** No list of the REST API has this. */
  async listConflicting(): Promise<number[]> {
    const [owner, name] = this.address.repository.split('/');
    const numbers: number[] = [];
    let after: string | undefined;
    for (let page = 0; page < MAX_CONFLICT_PAGES; page++) {
      const { repository } = await this.graphql(Conflicts, CONFLICTS_QUERY, { owner, name, after });
      const { nodes, pageInfo } = repository.pullRequests;
      numbers.push(...nodes.flatMap((each) => (each?.mergeable === 'CONFLICTING' ? each.number : [])));
      if (!pageInfo.hasNextPage) break;
      after = pageInfo.endCursor;
    }
    return numbers;
  }

  async listFrom(branch: string): Promise<PullRequest[]> {
    const pulls = await this.list({
      state: 'all',
      head: `${this.address.repository.split('/')[0]}:${branch}`,
    });
    return pulls.filter((pull) => pull.branch === branch);
  }

  async open({ branch, ...fields }: NewPullRequest): Promise<PullRequest | undefined> {
    try {
      return pullOf(await this.api.send('POST', `${this.repo}/pulls`, { ...fields, head: branch }, Pull));
    } catch (error) {
      if (answered(error, 422) && /already exists/i.test(error.message)) return undefined;
      if (answered(error, 403) && /Actions is not permitted/i.test(error.message))
        throw new ForgeError('blocked', ACTIONS_SETTING);
      throw error;
    }
  }

  /** The setting binds only a workflow's own token, which GitHub seldom lets read it. */
  async whyCannotOpen(): Promise<string | undefined> {
    if (!this.env.GITHUB_ACTIONS) return undefined;
    const Setting = z.object({ can_approve_pull_request_reviews: z.boolean() });
    const setting = await unless(
      [403, 404],
      this.api.get(Setting, `${this.repo}/actions/permissions/workflow`),
    );
    const off = setting?.can_approve_pull_request_reviews === false;
    return off && (await this.self()) === 'github-actions[bot]' ? ACTIONS_SETTING : undefined;
  }

  async setBody(number: number, body: string): Promise<void> {
    await this.api.send('PATCH', `${this.repo}/pulls/${number}`, { body });
  }

  async label(number: number, labels: string[]): Promise<void> {
    await this.api.send('POST', `${this.repo}/issues/${number}/labels`, { labels });
  }

  async state(number: number): Promise<PullRequestState> {
    const found = await this.api.get(Pull, `${this.repo}/pulls/${number}`);
    const pull = { ...pullOf(found), author: found.user };
    if (pull.state !== 'open') {
      const issue = await unless(
        [403, 404, 410],
        this.api.get(z.object({ closed_by: User }), `${this.repo}/issues/${number}`),
      );
      return { ...pull, conflict: false, reviewsAllow: false, closedBy: issue?.closed_by.name };
    }
    const reviews = (await this.reviews(number)).map(({ user, state }) => ({
      author: user,
      verdict: state === 'DISMISSED' ? ('dismissed' as const) : VERDICTS[state],
    }));
    // An administrator's token could merge past the branch's rules, so they are read here.
    const ruledOut = ['blocked', 'unknown', 'behind'].includes(found.mergeable_state);
    return {
      ...pull,
      conflict: typeof found.mergeable === 'boolean' ? !found.mergeable : undefined,
      reviewsAllow: !ruledOut && !(await changesRequested(this, reviews)),
    };
  }

  async merge(number: number, method: MergeMethod, head: string): Promise<Merging> {
    const Result = z.object({ merged: z.boolean(), message: text });
    try {
      const fields = { merge_method: method, sha: head };
      const { merged, message } = await this.api.send(
        'PUT',
        `${this.repo}/pulls/${number}/merge`,
        fields,
        Result,
      );
      return merged ? { kind: 'merged' } : { kind: 'refused', reason: message };
    } catch (error) {
      if (answered(error, 409)) return { kind: 'moved' };
      if (!answered(error, 403, 405, 422)) throw error;
      return whyNotMerged(await this.state(number), head, error);
    }
  }

  async tip(branch: string): Promise<string | undefined> {
    const Ref = z.object({ object: z.object({ sha: z.string() }) });
    // 409 is for a repository without commits.
    const ref = await unless([404, 409], this.api.get(Ref, `${this.repo}/git/ref/heads/${segments(branch)}`));
    return ref?.object.sha;
  }

  checks(commit: string, branch?: string): Promise<Check[]> {
    return checksOn(this.api, this.repo, commit, branch);
  }

  async log({ job }: Check): Promise<string | undefined> {
    return job && this.api.log(`${this.repo}/actions/jobs/${job}/logs`);
  }

  async comments(number: number): Promise<Comment[]> {
    const reviews = await this.reviews(number);
    const onLines = await this.api.list(z.array(LineComment), `${this.repo}/pulls/${number}/comments`);
    const onWhole = await this.api.list(z.array(IssueComment), `${this.repo}/issues/${number}/comments`);
    const drafts = new Set(reviews.filter(({ state }) => state === 'PENDING').map(({ id }) => id));
    const said = (kind: string, { id, user, body, html_url }: z.infer<typeof Said>) => ({
      id: `${kind}-${id}`,
      thread: `${kind}-${id}`,
      author: user,
      body,
      url: html_url,
    });
    return oldestFirst([
      // A push can dismiss an approval, whose text would then read as a request.
      ...reviews
        .filter(({ state }) => state !== 'PENDING' && state !== 'DISMISSED')
        .map((each) => ({
          ...said('review', each),
          createdAt: each.submitted_at ?? 0,
          verdict: VERDICTS[each.state],
        })),
      ...onLines
        .filter((each) => !drafts.has(each.pull_request_review_id ?? 0))
        .map((each) => ({
          ...said('line', each),
          thread: `line-${each.in_reply_to_id ?? each.id}`,
          createdAt: each.created_at,
          file: each.path,
          line: each.line ?? each.original_line ?? undefined,
        })),
      ...onWhole.map((each) => ({ ...said('comment', each), createdAt: each.created_at })),
    ]);
  }

  async comment(number: number, body: string): Promise<void> {
    await this.api.send('POST', `${this.repo}/issues/${number}/comments`, { body });
  }

  /** A thread can be gone, or refuse the token, as while its owner drafts a review. */
  async reply(number: number, { thread }: Pick<Comment, 'thread'>, body: string): Promise<void> {
    const first = /^line-(\d+)$/.exec(thread)?.[1];
    if (!first) return this.comment(number, body);
    await this.api
      .send('POST', `${this.repo}/pulls/${number}/comments/${first}/replies`, { body })
      .catch((error) =>
        answered(error, 403, 404, 422) ? this.comment(number, body) : Promise.reject(error),
      );
  }

  /** `author_association` is no guide: it calls a private member `NONE`, and one who may only read `MEMBER`. */
  async canWrite({ name }: Person): Promise<boolean> {
    const path = `${this.repo}/collaborators/${encodeURIComponent(name)}/permission`;
    const found = await unless([404], this.api.get(z.object({ permission: z.string() }), path));
    return found?.permission === 'admin' || found?.permission === 'write';
  }

  /** An app's token, as that of Actions, is refused at /user. GraphQL names it. */
  async self(): Promise<string> {
    const Login = z.object({ login: z.string() });
    const user = await unless([403], this.api.get(Login, '/user'));
    if (user) return user.login;
    const { login } = (await this.graphql(z.object({ viewer: Login }), '{ viewer { login } }')).viewer;
    return login.endsWith('[bot]') ? login : `${login}[bot]`;
  }

  /** On an Enterprise server its path is beside /api/v3. */
  private async graphql<T>(shape: z.ZodType<T>, query: string, variables?: object): Promise<T> {
    const path = this.address.api.endsWith('/api/v3') ? '/../graphql' : '/graphql';
    return (await this.api.send('POST', path, { query, variables }, z.object({ data: shape }))).data;
  }

  private async list(query: Record<string, string>): Promise<PullRequest[]> {
    const pulls = await this.api.list(z.array(Pull), `${this.repo}/pulls`, query);
    return pulls.filter(({ head, base }) => head.repo?.id === base.repo?.id).map(pullOf);
  }

  private reviews(number: number) {
    return this.api.list(z.array(Review), `${this.repo}/pulls/${number}/reviews`);
  }
}

function pullOf(pull: z.infer<typeof Pull>): PullRequest {
  return {
    number: pull.number,
    url: pull.html_url,
    body: pull.body,
    state: pull.merged_at ? 'merged' : pull.state === 'open' ? 'open' : 'closed',
    draft: pull.draft,
    branch: pull.head.ref,
    head: pull.head.sha,
    base: pull.base.ref,
    updatedAt: pull.updated_at,
  };
}
