/** Runs that need one another: a parent and its children, and a run and those that rerun or continue it. */
import type { RunRecord } from './record.ts';

type ById = ReadonlyMap<string, RunRecord>;

/** Each in the order of `runs`. */
export function familiesOf(runs: RunRecord[]): RunRecord[][] {
  const towardsHead = new Map<string, string>();
  const headOf = (id: string): string => {
    let head = id;
    for (let next = towardsHead.get(head); next !== undefined; next = towardsHead.get(head)) head = next;
    if (head !== id) towardsHead.set(id, head);
    return head;
  };
  for (const { id, parent, lineage, continues } of runs)
    for (const relative of [parent ?? [], lineage.map((each) => each.id), continues?.of ?? []].flat()) {
      const [own, theirs] = [headOf(id), headOf(relative)];
      if (own !== theirs) towardsHead.set(own, theirs);
    }
  const families = new Map<string, RunRecord[]>();
  for (const run of runs) {
    const family = families.get(headOf(run.id)) ?? [];
    families.set(headOf(run.id), family);
    family.push(run);
  }
  return [...families.values()];
}

/** Whether it may hold changes that the user has not taken. `others` has the runs that took its work over. */
export function hasUnacceptedWork(run: RunRecord, others: ById): boolean {
  if (run.uncommitted) return true;
  if (!hasChanges(run)) return false;
  // A parent that stopped short may never have taken its child's work in.
  let mustSucceed = false;
  for (let heir: RunRecord | undefined = run; heir; heir = heirAmong(others, heir)) {
    if (heir.acceptedAt !== undefined && hasChanges(heir) && (heir.state === 'success' || !mustSucceed))
      return false;
    mustSucceed ||= heir.absorbed === true && !heir.successor;
  }
  const continued = run.continues && others.get(run.continues.of);
  return (
    !continued || continued.position?.tree !== run.position?.tree || hasUnacceptedWork(continued, others)
  );
}

/** A successor may not have the run's work: it failed before it could take it, or is a round that went on from an earlier run. */
function heirAmong(others: ById, run: RunRecord): RunRecord | undefined {
  const heir = others.get(heirOf(run) ?? '');
  const wentOn = heir?.continues?.of === run.id || heir?.lineage.some(({ id }) => id === run.id);
  return wentOn || !run.successor ? heir : undefined;
}

function hasChanges({ position, workspace }: RunRecord): boolean {
  return position !== null && position.tree !== workspace?.baseTree;
}

/** The run whose acceptance may settle this one too. A race's winner does that for the losers. */
export function heirOf({ successor, parent, absorbed, candidate, state }: RunRecord): string | undefined {
  return successor?.id ?? ((candidate || (absorbed && state === 'success')) && parent ? parent : undefined);
}
