/**
 * What Pawl asks of GitHub, GitLab or Gitea, in words that suit all three. `forgeOf` in index.ts gives one.
 * Every read is conditional, so asking again for what has not changed is cheap. To poll, use `watch` in watch.ts.
 * All text that comes back was written by others, and is untrusted.
 */

export type ForgeKind = 'github' | 'gitlab' | 'gitea';

/** Where a repository is. It is plain JSON without a secret, so it can be stored and given to `forgeAt`. */
export interface ForgeAddress {
  kind: ForgeKind;
  /** As people write it, with any port. */
  host: string;
  /** The one place that gets the token. */
  api: string;
  /** `owner/name`, with any subgroups on GitLab. */
  repository: string;
}

/** As a list gives it. GitLab calls it a merge request. */
export interface PullRequest {
  number: number;
  url: string;
  body: string;
  state: 'open' | 'merged' | 'closed';
  draft: boolean;
  branch: string;
  /** The commit at its head. */
  head: string;
  /** The branch that it would be merged into. */
  base: string;
  /** Moves with a push, a review or a comment, and not with a check or the base. */
  updatedAt: number;
}

export interface PullRequestState extends PullRequest {
  author: Person;
  /** Undefined while the forge works it out. It can lag behind a push, so git has the last word. */
  conflict: boolean | undefined;
  /** Nobody with write access asks for changes, and the forge reports no missing approval or other rule. */
  reviewsAllow: boolean;
  /** Who merged or closed it. */
  closedBy?: string;
}

/** A commit status or a job of CI. One that was skipped is left out. */
export interface Check {
  /** Differs for each time that it ran. */
  id: string;
  /** The same on every commit and branch. Two share it if a job runs both for the push and for the pull request. */
  name: string;
  /** `cancelled` gave no verdict: there is nothing to fix, and it has not passed. */
  state: 'pending' | 'passed' | 'failed' | 'cancelled';
  summary: string;
  url?: string;
  /** For `log`. */
  job?: string;
}

export interface Person {
  name: string;
  id: number;
}

/** A review's own text, a comment on a line, or one on the whole pull request. */
export interface Comment {
  /** Unique in its pull request, and the same after an edit. */
  id: string;
  /** The same for all the comments of one thread. One that stands alone has a thread of its own. */
  thread: string;
  author: Person;
  createdAt: number;
  /** Empty only for a review that has a `verdict`. */
  body: string;
  url?: string;
  file?: string;
  line?: number;
  verdict?: 'approved' | 'changes-requested';
}

export type MergeMethod = 'merge' | 'squash' | 'rebase';

/** `moved`: its head is no longer the expected one. `refused`: a rule, a conflict or the method stands in the way. */
export type Merging = { kind: 'merged' } | { kind: 'moved' } | { kind: 'refused'; reason: string };

export interface NewPullRequest {
  branch: string;
  base: string;
  title: string;
  body: string;
  draft: boolean;
}

/** Each method rejects with a `ForgeError`. Lists leave out forks, where anyone could copy a branch's name or a mark. */
export interface Forge {
  readonly address: ForgeAddress;

  listOpen(): Promise<PullRequest[]>;
  /** The numbers of open ones that seem to conflict. It takes a request for a page of them, and `state` has the last word. */
  listConflicting(): Promise<number[]>;
  /** Those from `branch`, in any state. */
  listFrom(branch: string): Promise<PullRequest[]>;
  /** Undefined if the branch has an open one already. */
  open(pull: NewPullRequest): Promise<PullRequest | undefined>;
  /** Why `open` would be refused, as far as the forge tells beforehand. */
  whyCannotOpen(): Promise<string | undefined>;
  setBody(number: number, body: string): Promise<void>;
  /** Adds to those that it has, and creates any that the repository lacks. */
  label(number: number, labels: string[]): Promise<void>;
  state(number: number): Promise<PullRequestState>;
  /** Only while its head is `head`. One that is merged already gives `merged`. */
  merge(number: number, method: MergeMethod, head: string): Promise<Merging>;

  /** The commit at a branch's tip. Undefined if there is no such branch. */
  tip(branch: string): Promise<string | undefined>;
  /**
   * The latest of each check that a push or a pull request started on `commit`: no scheduled job, and none of Dependabot's.
   * With `branch`, those that ran for another branch are left out too. None may mean that CI has yet to start.
   */
  checks(commit: string, branch?: string): Promise<Check[]>;
  /** The end of its job's log, of at most `MAX_LOG_CHARS`. Undefined if the forge has none to give. */
  log(check: Check): Promise<string | undefined>;

  /** Oldest first. Drafts of reviews, internal notes, and the forge's own, are left out. */
  comments(number: number): Promise<Comment[]>;
  comment(number: number, body: string): Promise<void>;
  /** In the comment's thread or, where it cannot have one, on the pull request. */
  reply(number: number, to: Pick<Comment, 'thread' | 'file' | 'line'>, body: string): Promise<void>;
  /** By the forge's permissions, now. */
  canWrite(person: Person): Promise<boolean>;
  /** The name that the token's comments carry. It is often the user's own, so it alone does not show a comment to be Pawl's. */
  self(): Promise<string>;
}

export const MAX_LOG_CHARS = 50_000;

/** `blocked` needs a person, `transient` another try, and `usage-limit` a wait until `resetAt`. `broken` will not mend. */
export class ForgeError extends Error {
  override readonly name = 'ForgeError';

  constructor(
    readonly kind: 'blocked' | 'transient' | 'usage-limit' | 'broken',
    message: string,
    readonly resetAt?: number,
    /** What the forge answered, if it did. */
    readonly status?: number,
  ) {
    super(message);
  }
}
