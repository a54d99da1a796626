/** A run's turns and steps in words, from its outline. */
import type { Outline, OutlineStep, OutlineTurn } from '../protocol/outline.ts';
import { shortList } from '../protocol/words.ts';
import { listed, type Status } from './words.ts';

/** The step or gate that is at work, or waits. */
export function activeStep({ turns }: Outline): OutlineStep | undefined {
  return turns.at(-1)?.steps.find(({ status }) => status === 'running' || status === 'waiting');
}

/** With `onBest`, what it said of the best checkpoint after that turn. */
export function checkOf({ steps }: OutlineTurn, gate: string, onBest = false): OutlineStep | undefined {
  return steps.find((step) => step.kind === 'gate' && step.name === gate && Boolean(step.onBest) === onBest);
}

export function stepName({ kind, name }: OutlineStep): string {
  return kind === 'confirm' ? 'confirmation' : `${kind} ${name}`;
}

/** As `pawl rerun --from` takes it. */
export function rerunPoint(turn: number, { kind, name }: OutlineStep): string {
  return `${turn}/${kind === 'gate' ? 'gate:' : ''}${name}`;
}

/** A turn has passed only once every gate has had its say. */
export function verdictOf({ turn, steps: all, nothing }: OutlineTurn, gates: number): [Status, string] {
  const steps = all.filter(({ onBest }) => !onBest);
  const named = (status: Status) =>
    steps.flatMap((step) => (step.status === status ? step.name : [])).join(', ');
  if (named('running')) return ['running', `At ${named('running')}`];
  if (named('waiting')) return ['waiting', `Waiting at ${named('waiting')}`];
  if (steps.some(({ kind, status }) => kind === 'confirm' && status === 'failed'))
    return ['failed', 'Not confirmed'];
  const rejected = steps.find((step) => step.rejected);
  if (rejected) return ['failed', `Rejected at ${rejected.name}`];
  if (nothing) return ['no-op', 'The agent found nothing to do'];
  const failed = steps.filter(({ status }) => status === 'failed');
  if (failed.length > 0 && failed.every(({ value }) => value !== null))
    return ['measured', failed.map(({ name, value }) => `${name} at ${value}`).join(', ')];
  if (named('failed')) return ['failed', `${named('failed')} failed`];
  if (named('improved')) return ['improved', `${named('improved')} improved`];
  if (named('unmet'))
    return turn === 0 ? ['unmet', 'There is work to do'] : ['improved', 'Sound, with more to do'];
  const passed = steps.filter(({ kind, status }) => kind === 'gate' && status === 'passed').length;
  const skipped = steps.filter(({ kind, status }) => kind === 'gate' && status === 'skipped').length;
  if (passed > 0 && passed + skipped >= gates) return ['passed', 'The gates passed'];
  return turn === 0 ? ['done', 'No gate failed'] : ['unfinished', 'Not all gates have run'];
}

export interface Reading {
  turn: number;
  value: number;
  fate: OutlineTurn['fate'];
}

/** Of a metric or a score, in each turn that has one. */
export function readingsOf({ turns }: Outline, gate: string): Reading[] {
  return turns.flatMap((turn) => {
    const value = checkOf(turn, gate)?.value ?? null;
    return value === null ? [] : { turn: turn.turn, value, fate: turn.fate };
  });
}

/** Words for figures that stand together: five digits, or as many more as tell these apart. */
export function figuresFor(values: number[]): (value: number) => string {
  const withDigits = (digits: number) => (value: number) =>
    value.toLocaleString('en', {
      maximumSignificantDigits: Math.min(21, Math.max(digits, Math.floor(Math.log10(Math.abs(value))) + 1)),
    });
  const distinct = [...new Set(values)];
  let digits = 5;
  while (digits < 17 && new Set(distinct.map(withDigits(digits))).size < distinct.length) digits++;
  return withDigits(digits);
}

/** What the gates said in the latest turn where any has answered. */
export function latestGates({ turns }: Outline): { turn: number; text: string } | undefined {
  const checked = turns.findLast(({ steps }) =>
    steps.some(({ kind, endedAt }) => kind === 'gate' && endedAt),
  );
  if (!checked) return undefined;
  const onBest = checked.steps.filter((step) => step.onBest);
  const said = (['failed', 'improved', 'unmet', 'passed'] as const).map((status) => {
    const names = (onBest.length > 0 ? onBest : checked.steps).flatMap((step) =>
      step.kind === 'gate' && step.status === status ? step.name : [],
    );
    return names.length > 0 && `${shortList(names, 3)} ${status === 'unmet' ? 'found more to do' : status}`;
  });
  return { turn: checked.turn, text: listed(said, '; ') };
}
