/** Settles the repository that a run works on, and the commit that it starts from. */

import { existsSync } from 'node:fs';
import { PawlError } from '../../protocol/errors.ts';
import type { EventData } from '../../protocol/events.ts';
import { type Environment, slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import type { RunRecord, WorkspaceRecord } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { type RepoSource, repoSource } from '../../spec/repo-source.ts';
import { renderTemplate } from '../../spec/template.ts';
import { changedFiles } from '../../system/git/changes.ts';
import { commitTree, type Identity, identityOf } from '../../system/git/commits.ts';
import { clearRefLock, type Git } from '../../system/git/git.ts';
import { treeOnDisk } from '../../system/git/on-disk.ts';
import {
  type Base,
  fetchBase,
  localBranch,
  pushSettings,
  remotesOf,
  resolveBase,
} from '../../system/git/remotes.ts';
import * as repositories from '../../system/git/repository.ts';
import { publishedBase } from '../delivery/published-base.ts';
import type { Services } from '../services.ts';
import { leftOutOf } from '../workspace/left-out.ts';
import { findPrivateFiles } from '../workspace/private-files.ts';
import { withSigning } from './identity.ts';

export type Notice = EventData<'loop.notice'>;

export class BaseFinder {
  /** Keeps the base reachable whatever becomes of the branch. */
  private readonly baseRef: string;

  constructor(
    private readonly services: Services,
    private readonly run: RunRecord,
    private readonly plan: Plan,
    private readonly env: Environment,
    private readonly notices: Notice[],
  ) {
    this.baseRef = `refs/pawl/${slug(run.id)}/base`;
  }

  async find(order: RunOrder | undefined): Promise<WorkspaceRecord> {
    const source = repoSource(this.plan, this.run.inputs, this.run.item);
    const repository = await this.repository(source);
    clearRefLock(repository.gitDir, this.baseRef);
    const git = repositories.gitOf(repository, this.env);
    const delivers = this.plan.deliver.length > 0;
    const [identity, head, takenName, key, checkedOut] = await Promise.all([
      identityOf(git).then((user) => (delivers ? withSigning(git, user, this.notices) : user)),
      git.maybe(['rev-parse', '--verify', '--quiet', 'HEAD^{commit}']),
      // Git cannot have both a branch `pawl` and branches under `pawl/`.
      git.maybe(['rev-parse', '--verify', '--quiet', 'refs/heads/pawl']),
      repositories.repositoryKey(source.kind === 'none' ? undefined : repository, this.env),
      localBranch(git, 'HEAD'),
    ]);
    const manual = order === undefined;
    const onDisk =
      manual && repository.checkout
        ? await this.treeOnDisk(git, repository.checkout, head, identity)
        : undefined;
    const chosen =
      (await this.namedBase(git, source)) ??
      (manual || source.kind === 'none' ? undefined : await this.defaultBase(git, order.branch)) ??
      (delivers && head ? { commit: head, branch: checkedOut } : undefined);
    const published = chosen && (await publishedBase(git, this.plan, this.run, chosen, this.baseRef));
    if (published?.leftOut) this.notices.push({ level: 'warning', message: published.leftOut });
    const named = published?.base ?? chosen;
    const base = named?.commit ?? (await this.presentBase(git, head, onDisk, identity));
    if (named && head && onDisk) await this.noteLeftOut(git, head, onDisk, published?.name);
    const [baseTree] = await Promise.all([treeOf(git, base), git.bytes(['update-ref', this.baseRef, base])]);
    return {
      ...repository,
      repository: key,
      branch: `pawl${takenName ? '-' : '/'}${slug(this.run.id)}`,
      base,
      baseTree,
      baseBranch: named?.branch,
      startedOn: named ? undefined : checkedOut?.name,
      pushSettings: delivers ? await pushSettings(git) : undefined,
      uncommitted: !named && base !== head,
      identity,
    };
  }

  /** For a rerun or a child: another run's repository and base, under a branch of its own. */
  async like(first: WorkspaceRecord): Promise<WorkspaceRecord> {
    if (!existsSync(first.gitDir))
      throw new PawlError(
        'not-found',
        `The repository is no longer at ${first.checkout ?? first.gitDir}. Put it back.`,
      );
    const git = repositories.bareGit(first.gitDir, this.env);
    clearRefLock(first.gitDir, this.baseRef);
    await git.bytes(['update-ref', this.baseRef, first.base]);
    // A person who reruns has been told of any change to these settings. A parent has not.
    const anew = this.run.parent === null && this.plan.deliver.length > 0;
    return {
      ...first,
      pushSettings: anew ? await pushSettings(git) : first.pushSettings,
      identity: anew
        ? await withSigning(repositories.gitOf(first, this.env), first.identity, this.notices)
        : first.identity,
      branch: first.branch.slice(0, 'pawl/'.length) + slug(this.run.id),
    };
  }

  private repository(source: RepoSource): Promise<repositories.Repository> {
    const { env } = this;
    const { home } = this.services;
    switch (source.kind) {
      case 'path':
        return repositories.findRepository(source.path, env);
      case 'none':
        return repositories.scratchRepository(home.repository(`scratch-${slug(this.run.id)}`), env);
      case 'url':
        return repositories.cloneIn(home, source.url, env);
    }
  }

  private async namedBase(git: Git, source: RepoSource): Promise<Base | undefined> {
    const { base } = this.plan.workspace;
    const { inputs, item } = this.run;
    const ref = base === undefined ? undefined : renderTemplate(base, { inputs, item, turn: 0 }).trim();
    if (source.kind === 'url')
      return fetchBase(git, 'origin', ref?.replace(/^origin\//, '') ?? 'HEAD', this.baseRef);
    return ref === undefined ? undefined : resolveBase(git, ref, this.baseRef);
  }

  /** For a triggered run, which must not depend on what a person has checked out at that hour. */
  private async defaultBase(git: Git, appliedOn: string | undefined): Promise<Base> {
    const remotes = await remotesOf(git);
    const remote = remotes.includes('origin') ? 'origin' : remotes[0];
    if (remote) return fetchBase(git, remote, 'HEAD', this.baseRef);
    return resolveBase(git, appliedOn ? `refs/heads/${appliedOn}` : 'HEAD', this.baseRef);
  }

  /** HEAD, or a commit on top of it that holds the working tree as it is. */
  private async presentBase(git: Git, head: string | undefined, onDisk: string | undefined, by: Identity) {
    if (head && (!onDisk || onDisk === (await treeOf(git, head)))) return head;
    const tree = onDisk ?? (await git.text(['mktree'], { input: '' }));
    if (onDisk) this.notices.push({ level: 'info', message: 'The base includes your uncommitted work.' });
    return this.commitUncommitted(git, tree, head, by, onDisk ? undefined : 'Empty start');
  }

  private async treeOnDisk(
    git: Git,
    checkout: string,
    head: string | undefined,
    by: Identity,
  ): Promise<string> {
    const { neverCommit, heldOut } = await findPrivateFiles(
      this.plan,
      checkout,
      this.services.home,
      this.env,
    );
    const { tree, conveniences } = await treeOnDisk(git, head, {
      leaveOut: [...neverCommit, ...heldOut],
      commit: async (submodule, files, on) => {
        const commit = await this.commitUncommitted(submodule, files, on, by);
        await submodule.bytes(['update-ref', this.baseRef, commit]);
        return commit;
      },
    });
    if (conveniences.length > 0)
      this.notices.push({ level: 'info', message: leftOutOf('the base', conveniences) });
    return tree;
  }

  private commitUncommitted(
    git: Git,
    tree: string,
    head: string | undefined,
    by: Identity,
    subject = 'Uncommitted work at the start of the run',
  ) {
    return commitTree(git, tree, head, `${subject}\n\nPawl-Run: ${this.run.id}\n`, by);
  }

  private async noteLeftOut(git: Git, head: string, onDisk: string, remote?: string): Promise<void> {
    const paths = (await changedFiles(git, head, onDisk)).map(({ path }) => path);
    const from =
      this.plan.workspace.base === undefined
        ? `${remote ?? 'your last commit'}, since it delivers`
        : 'workspace.base';
    const message = `The run starts from ${from}, without your uncommitted changes to ${shortList(paths)}.`;
    if (paths.length > 0) this.notices.push({ level: 'warning', message });
  }
}

function treeOf(git: Git, commit: string): Promise<string> {
  return git.text(['rev-parse', `${commit}^{tree}`]);
}
