/** The one function that makes a run's next record. To add a change, add a rule to one of these tables. */
import { PawlError } from '../protocol/errors.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { Draft, ImpossibleChange, type Rule } from './draft.ts';
import { HOSTS } from './hosts.ts';
import { LIFE } from './life.ts';
import { PEOPLE } from './people.ts';
import type { RunRecord } from './record.ts';
import { WORK } from './work.ts';

export const RULES = { ...LIFE, ...PEOPLE, ...WORK, ...HOSTS };

type Rules = typeof RULES;

/** Something that has happened to a run: a rule's name, and the facts that it takes. */
export type Change = {
  [Kind in keyof Rules]: { kind: Kind } & Parameters<Rules[Kind]['apply']>[1];
}[keyof Rules];

/** Pure. It throws a `PawlError` for what a person asks too late, and otherwise an {@link ImpossibleChange}. */
export function applyChange(
  run: RunRecord,
  change: Change,
  now: number,
): Pick<Draft, 'run' | 'events' | 'approvals'> {
  const { needs, apply } = RULES[change.kind] as Rule<unknown>;
  if (needs === 'a live run' && isFinal(run.state))
    throw new PawlError('conflict', `${run.id} has ended: ${run.state}. \`pawl rerun\` continues from it.`);
  const lacks = { 'no base': run.workspace, 'a base': !run.workspace, 'an attempt': !run.busy };
  if (needs !== 'nothing' && needs !== 'a live run' && lacks[needs])
    throw new ImpossibleChange(run, `${change.kind} needs ${needs}`);
  const draft = new Draft(run, now);
  apply(draft, change);
  return draft;
}
