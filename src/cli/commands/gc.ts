import { PawlError } from '../../protocol/errors.ts';
import { shortList } from '../../protocol/text.ts';
import { connect } from '../connection.ts';
import { type JsonOption, out, report } from '../terminal.ts';

interface Options extends JsonOption {
  dryRun?: boolean;
  olderThan?: number;
  outputOlderThan?: number;
  branchesOlderThan?: number;
  forget?: number;
  unaccepted?: boolean;
}

export async function gc(options: Options): Promise<void> {
  const { dryRun, unaccepted } = options;
  if (unaccepted && options.forget === undefined)
    throw new PawlError(
      'bad-request',
      '--unaccepted says which runs to forget. Add an age, as in `--forget 30d`.',
    );
  const collected = await (await connect()).gc({
    dryRun,
    worktreesAfterMs: options.olderThan,
    outputAfterMs: options.outputOlderThan,
    branchesAfterMs: options.branchesOlderThan,
    forgetAfterMs: options.forget,
    unaccepted,
  });
  report(options, collected, ({ worktrees, branches, output, forgotten, kept, remembered }) => {
    const [remove, forget] = dryRun ? ['Would remove', 'Would forget'] : ['Removed', 'Forgot'];
    const gone = new Set(forgotten);
    const removals = Object.entries({
      worktree: worktrees,
      branch: branches,
      "agents' output": output,
    }).flatMap(([what, ids]) =>
      ids.filter((id) => !gone.has(id)).map((id) => `${remove} the ${what} of ${id}.`),
    );
    for (const line of removals) out.line(line);
    if (removals.length > 0) out.line('For those, `pawl diff`, `accept`, `evidence` and `rerun` still work.');
    for (const id of forgotten) out.line(`${forget} ${id}.`);
    if (gone.size > 0 && !dryRun)
      out.line('Git frees what their refs held within weeks, or at once with `git gc --prune=now`.');
    if (removals.length + gone.size === 0) out.line('Nothing to remove.');
    for (const { id, reason } of kept) out.line(`The worktree of ${id} stays. ${reason}`, 'warn');
    for (const reason of new Set(remembered.map((each) => each.reason))) {
      const ids = remembered.filter((each) => each.reason === reason).map(({ id }) => id);
      out.line(`Not forgotten: ${shortList(ids)}. ${reason}`, 'warn');
    }
  });
}
