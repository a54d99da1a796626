/** Settles the repository that a run works on, and the commit that it starts from. */

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { PawlError } from '../protocol/errors.ts';
import type { EventData } from '../protocol/events.ts';
import { type Environment, slug } from '../protocol/home.ts';
import { shortList } from '../protocol/text.ts';
import type { Inputs, Plan } from '../spec/plan.ts';
import { type RepoSource, repoSource } from '../spec/repo-source.ts';
import { renderTemplate } from '../spec/template.ts';
import type { WorkspaceRecord } from '../store/runs.ts';
import { changedFiles } from '../system/git/changes.ts';
import { clearRefLock, commitTree, type Git, type Identity } from '../system/git/git.ts';
import * as repositories from '../system/git/repository.ts';
import type { Services } from './services.ts';
import { findPrivateFiles } from './workspace/private-files.ts';

export type Notice = EventData<'loop.notice'>;

export class BaseFinder {
  private readonly source: RepoSource;
  /** Keeps the base reachable whatever becomes of the branch. */
  private readonly baseRef: string;

  constructor(
    private readonly services: Services,
    private readonly runId: string,
    private readonly plan: Plan,
    private readonly inputs: Inputs,
    private readonly env: Environment,
    private readonly notices: Notice[],
  ) {
    this.source = repoSource(plan, inputs);
    this.baseRef = `refs/pawl/${slug(runId)}/base`;
  }

  async find(): Promise<WorkspaceRecord> {
    const repository = await this.repository();
    clearRefLock(repository.gitDir, this.baseRef);
    const git = repositories.gitOf(repository, this.env);
    const [identity, head, takenName] = await Promise.all([
      repositories.identityOf(git),
      git.maybe(['rev-parse', '--verify', '--quiet', 'HEAD^{commit}']),
      // Git cannot have both a branch `pawl` and branches under `pawl/`.
      git.maybe(['rev-parse', '--verify', '--quiet', 'refs/heads/pawl']),
    ]);
    const onDisk = repository.checkout ? await this.treeOnDisk(git, repository.checkout, head) : undefined;
    const named = await this.namedBase(git);
    const base = named ?? (await this.presentBase(git, head, onDisk, identity));
    if (named && head && onDisk) await this.noteLeftOut(git, head, onDisk);
    const [baseTree] = await Promise.all([treeOf(git, base), git.bytes(['update-ref', this.baseRef, base])]);
    const branch = `pawl${takenName ? '-' : '/'}${slug(this.runId)}`;
    return {
      ...repository,
      repository: await repositories.repositoryKey(
        this.source.kind === 'none' ? undefined : repository,
        this.env,
      ),
      branch,
      base,
      baseTree,
      uncommitted: !named && base !== head,
      identity,
    };
  }

  /** For a rerun: the first run's repository and base, under a branch of its own. */
  async like(first: WorkspaceRecord): Promise<WorkspaceRecord> {
    if (!existsSync(first.gitDir))
      throw new PawlError(
        'not-found',
        `The repository is no longer at ${first.checkout ?? first.gitDir}. Put it back.`,
      );
    clearRefLock(first.gitDir, this.baseRef);
    await repositories.bareGit(first.gitDir, this.env).bytes(['update-ref', this.baseRef, first.base]);
    return { ...first, branch: first.branch.slice(0, 'pawl/'.length) + slug(this.runId) };
  }

  private repository(): Promise<repositories.Repository> {
    const { source, env } = this;
    const { home } = this.services;
    switch (source.kind) {
      case 'path':
        return repositories.findRepository(source.path, env);
      case 'none':
        return repositories.scratchRepository(home.repository(`scratch-${slug(this.runId)}`), env);
      case 'url': {
        const name = createHash('sha256').update(source.url).digest('hex').slice(0, 16);
        return repositories.cloneRepository(source.url, home.repository(`clone-${name}`), env);
      }
    }
  }

  private async namedBase(git: Git): Promise<string | undefined> {
    const { base } = this.plan.workspace;
    const ref =
      base === undefined ? undefined : renderTemplate(base, { inputs: this.inputs, turn: 0 }).trim();
    if (this.source.kind === 'url') {
      return repositories.fetchCommit(git, 'origin', ref?.replace(/^origin\//, '') ?? 'HEAD', this.baseRef);
    }
    return ref === undefined ? undefined : repositories.resolveBase(git, ref, this.baseRef);
  }

  /** HEAD, or a commit on top of it that holds the working tree as it is. */
  private async presentBase(git: Git, head: string | undefined, onDisk: string | undefined, by: Identity) {
    if (head && (!onDisk || onDisk === (await treeOf(git, head)))) return head;
    const tree = onDisk ?? (await git.text(['mktree'], { input: '' }));
    if (onDisk) this.notices.push({ level: 'info', message: 'The base includes your uncommitted work.' });
    const subject = onDisk ? 'Uncommitted work at the start of the run' : 'Empty start';
    return commitTree(git, tree, head, `${subject}\n\nPawl-Run: ${this.runId}\n`, by);
  }

  private async treeOnDisk(git: Git, checkout: string, head: string | undefined): Promise<string> {
    const { neverCommit, heldOut } = await findPrivateFiles(
      this.plan,
      checkout,
      this.services.home,
      this.env,
    );
    return repositories.treeOnDisk(git, head, [...neverCommit, ...heldOut]);
  }

  private async noteLeftOut(git: Git, head: string, onDisk: string): Promise<void> {
    const paths = (await changedFiles(git, head, onDisk)).map(({ path }) => path);
    const message = `The run starts from workspace.base, without your uncommitted changes to ${shortList(paths)}.`;
    if (paths.length > 0) this.notices.push({ level: 'warning', message });
  }
}

function treeOf(git: Git, commit: string): Promise<string> {
  return git.text(['rev-parse', `${commit}^{tree}`]);
}
