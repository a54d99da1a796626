/**
 * Brings into a run's work what others have done since: commits on its branch, and its base branch.
 * A run that continues another does so before its turn, and any run before it pushes.
 *
 * The run then stands on new {@link Ground}, takes its baseline there, and passes the gates again.
 * So all of its own work is still judged as its own, and nobody else's is.
 */

import { ForgeError } from '../../forges/forge.ts';
import { Unreachable } from '../../protocol/errors.ts';
import { shortList } from '../../protocol/text.ts';
import type { Ground, Position, Result } from '../../protocol/workflow.ts';
import { isAncestor } from '../../system/git/changes.ts';
import { commitTree, unsigned } from '../../system/git/commits.ts';
import { mergeWithMarkers } from '../../system/git/conflicts.ts';
import type { Git } from '../../system/git/git.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { type Conflict, conflictAt } from '../workspace/conflict.ts';
import { guardOf } from '../workspace/private-files.ts';
import { baseBranchOf, checkBaseStands, checkStillOpen, findHead, nameOf } from './branches.ts';
import { DeliveryError, findTip } from './shipment.ts';

/** Each costs a baseline and the gates, and a busy branch could move for ever. */
const MAX_CATCH_UPS = 5;
const MAX_CONFLICTS = 200;

/** The first activity of a run that continues another. */
export async function catchUpFirst(attempt: Attempt): Promise<Result> {
  const { state, run } = attempt;
  const merger = new Merger(attempt, state.takeOver?.position ?? state.position);
  try {
    const unsettled = await merger.takeIn(run.continues?.mergeBase);
    if (unsettled && run.continues?.mergeBase)
      throw new DeliveryError('blocked', `The work ${unsettled}. Merge it by hand.`);
    return await merger.result();
  } catch (error) {
    if (!(error instanceof DeliveryError || error instanceof ForgeError)) throw error;
    // A remote that is away is waited for.
    if (run.continues?.unasked && ['transient', 'usage-limit'].includes(error.kind))
      throw new Unreachable(attempt.mask(error.message));
    return { kind: 'over', state: 'blocked', reason: attempt.brief(error.message) };
  }
}

/** Before a delivery. With a `result`, the gates come first. `unsettled` is a conflict with the base that stays, in words. */
export async function catchUpLate(attempt: Attempt): Promise<{ result?: Result; unsettled?: string }> {
  const { plan, run, state, index } = attempt;
  // What has been done for this commit, but a push, would be done again for the next.
  const canRepeat = plan.deliver.slice(0, index).every(({ kind }) => kind === 'push');
  if (!plan.deliver.slice(index).some(({ kind }) => kind === 'push' || kind === 'pullRequest')) return {};
  const merger = new Merger(attempt, state.position, {
    merge: plan.forEach
      ? 'a worklist takes no turn of its own'
      : !canRepeat
        ? 'an earlier delivery is done'
        : (state.ground?.catchUps ?? 0) >= MAX_CATCH_UPS
          ? 'it keeps moving'
          : undefined,
    turn: state.turn >= plan.stop.maxTurns || attempt.overBudget() ? "the run's budget is spent" : undefined,
  });
  const unsettled = await merger.takeIn(run.continues?.mergeBase === false ? false : undefined);
  return merger.moved ? { result: await merger.result() } : { unsettled };
}

class Merger {
  private readonly git: Git;
  private readonly before: Ground;
  private base: string;
  /** The files that are not the run's doing, as a commit or a tree. */
  private given: string;
  private head?: string;
  private commit: string;
  /** Set while the work has a conflict for the agent. */
  private conflict?: string;

  constructor(
    private readonly scope: StepScope,
    private readonly work: Position,
    /** Why the run cannot merge at all, and why it cannot take a turn. */
    private readonly cannot: { merge?: string; turn?: string } = {},
  ) {
    const { base, baseTree } = scope.run.workspace;
    this.git = scope.workspace.forRemotes;
    this.before = scope.state.ground ?? { base, baseTree };
    this.base = this.before.base;
    this.given = this.before.given?.commit ?? this.base;
    this.head = this.before.head;
    this.commit = work.commit;
  }

  get moved(): boolean {
    return this.commit !== this.work.commit;
  }

  /** Without `mergeBase`, a pull request's base is merged if it conflicts. Returns such a conflict that has to stay. */
  async takeIn(mergeBase: boolean | undefined): Promise<string | undefined> {
    const { scope } = this;
    await checkStillOpen(scope);
    const head = await findHead(scope, this.commit);
    await checkBaseStands(scope);
    // One conflict at a time, so that no commit that is delivered has markers.
    const open = await conflictAt(scope, this.commit);
    // One that cannot be marked is settled once an agent has had it and the gates have passed.
    const hasPassed = scope.state.passed !== undefined || this.commit === scope.run.pushed?.commit;
    if (open && !hasPassed) this.conflict = this.before.conflict;
    if (this.conflict) return undefined;

    const isBehind = head && !(await isAncestor(this.git, head.commit, this.commit));
    const watches = mergeBase ?? scope.plan.deliver.some(({ kind }) => kind === 'pullRequest');
    const branch = isBehind || watches ? await baseBranchOf(scope) : undefined;
    const tip = branch && (await findTip(scope, branch));
    if (isBehind) await this.takeHead(head, tip);
    if (mergeBase && !tip)
      throw new DeliveryError(
        'blocked',
        branch ? `There is no branch ${nameOf(branch)} to merge.` : 'The run has no base branch to merge.',
      );
    if (!watches || !branch || !tip || this.conflict || (await isAncestor(this.git, tip, this.commit)))
      return undefined;
    return this.takeBase(tip, nameOf(branch), mergeBase ?? false);
  }

  private async takeHead({ commit: head, name }: { commit: string; name: string }, tip: string | undefined) {
    const { git } = this;
    let from = await git.text(['merge-base', this.commit, head]);
    const unsettled = await this.merge(head, name, from, true);
    if (unsettled)
      throw new DeliveryError(
        'blocked',
        `${name} has new commits, and the work ${unsettled}. Nothing was pushed. \`pawl continue ${this.scope.run.id} -m TEXT\` goes on.`,
      );
    // A person may have merged the base branch there.
    const reached = tip && (await git.maybe(['merge-base', head, tip]));
    if (reached && reached !== this.base && (await isAncestor(git, this.base, reached))) {
      from = (await mergeTrees(git, this.base, from, reached)).tree;
      this.given = (await mergeTrees(git, this.base, reached, this.given)).tree;
      this.base = reached;
    }
    // Where their lines cannot be told from the run's, the file counts as the run's.
    this.given = (await mergeTrees(git, from, this.given, head)).tree;
    this.head = head;
  }

  private async takeBase(tip: string, name: string, always: boolean): Promise<string | undefined> {
    const { git, commit } = this;
    const from = await git.maybe(['merge-base', commit, tip]);
    if (!from) return `shares no history with ${name}`;
    const unsettled = await this.merge(tip, name, from, always);
    if (this.commit === commit) return unsettled;
    this.given = (await mergeTrees(git, from, tip, this.given)).tree;
    if (await isAncestor(git, this.base, tip)) this.base = tip;
    return undefined;
  }

  /** Unless `always`, only what conflicts is merged. Returns why it is not, where it should be. */
  private async merge(theirs: string, name: string, from: string, always: boolean) {
    const { git, commit: ours, cannot } = this;
    const { plan, run, journal, services } = this.scope;
    const { tree, ...merge } = await mergeWithMarkers(git, { base: from, ours, theirs }, name);
    const paths = [...merge.marked, ...merge.unmarked];
    if (paths.length === 0 && !always) return undefined;
    const guard = guardOf(plan.workspace, this.base);
    const why =
      cannot.merge ??
      (paths.length === 0
        ? undefined
        : paths.some((path) => guard?.forbids(path, false))
          ? 'the agent may not change a protected path'
          : paths.length > MAX_CONFLICTS
            ? 'there are too many conflicts'
            : cannot.turn);
    const where = `conflicts with ${name} in ${shortList(paths, 10)}`;
    if (why) return paths.length > 0 ? `${where}, and ${why}` : `cannot take them in, since ${why}`;

    const title = `Merge ${name}`;
    const message = `${title}\n\nPawl-Run: ${run.id}\n`;
    this.commit =
      from === ours ? theirs : await commitTree(git, tree, [ours, theirs], message, run.workspace.identity);
    if (paths.length === 0) return void journal.notice('info', `The work takes in the commits of ${name}.`);
    const conflict: Conflict = { ...merge, title, commit: this.commit };
    this.conflict = await services.store.blobs.put(conflict);
    journal.notice('info', `The work ${where}. Pawl has merged it, and the agent is to settle that.`);
    return undefined;
  }

  async result(): Promise<Result> {
    const { git, base, head, conflict, commit, before } = this;
    const { run, workspace } = this.scope;
    const treeOf = (name: string) => git.text(['rev-parse', `${name}^{tree}`]);
    const [baseTree, givenTree, tree] = await Promise.all([treeOf(base), treeOf(this.given), treeOf(commit)]);
    const message = `The base, with what others committed to the branch\n\nPawl-Run: ${run.id}\n`;
    const given =
      givenTree === baseTree
        ? undefined
        : {
            commit: await commitTree(git, givenTree, base, message, unsigned(run.workspace.identity)),
            tree: givenTree,
          };
    for (const kept of new Set([this.work.commit, commit, given?.commit ?? commit]))
      await workspace.keep(kept);
    // What Pawl knows of a worktree is of the base that it was made on.
    workspace.holding.remove();
    const catchUps = (before.catchUps ?? 0) + 1;
    return {
      kind: 'caught-up',
      ground: { base, baseTree, given, head, conflict, catchUps },
      position: { commit, tree, files: this.work.files },
    };
  }
}
