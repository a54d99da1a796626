/** A run's turns and steps in words, from its outline. */
import type { Outline, OutlineStep, OutlineTurn } from '../protocol/outline.ts';
import { shortList } from '../protocol/words.ts';
import { listed, type Status } from './words.ts';

/** The step or gate that is at work, or waits. */
export function activeStep({ turns }: Outline): OutlineStep | undefined {
  return turns.at(-1)?.steps.find(({ status }) => status === 'running' || status === 'waiting');
}

export function checkOf({ steps }: OutlineTurn, gate: string): OutlineStep | undefined {
  return steps.find(({ kind, name }) => kind === 'gate' && name === gate);
}

export function stepName({ kind, name }: OutlineStep): string {
  return kind === 'confirm' ? 'confirmation' : `${kind} ${name}`;
}

/** As `pawl rerun --from` takes it. */
export function rerunPoint(turn: number, { kind, name }: OutlineStep): string {
  return `${turn}/${kind === 'gate' ? 'gate:' : ''}${name}`;
}

/** A turn has passed only once every gate has had its say. */
export function verdictOf({ turn, steps }: OutlineTurn, gates: number): [Status, string] {
  const named = (status: Status) => steps.filter((step) => step.status === status).map(({ name }) => name);
  if (named('running').length > 0) return ['running', `At ${named('running').join(', ')}`];
  if (named('waiting').length > 0) return ['waiting', `Waiting at ${named('waiting').join(', ')}`];
  if (steps.some(({ kind, status }) => kind === 'confirm' && status === 'failed'))
    return ['failed', 'Not confirmed'];
  if (named('failed').length > 0) return ['failed', `${named('failed').join(', ')} failed`];
  if (named('improved').length > 0) return ['improved', `${named('improved').join(', ')} improved`];
  const passed = steps.filter(({ kind, status }) => kind === 'gate' && status === 'passed').length;
  const skipped = steps.filter(({ kind, status }) => kind === 'gate' && status === 'skipped').length;
  if (passed > 0 && passed + skipped >= gates) return ['passed', 'The gates passed'];
  return turn === 0 ? ['done', 'No gate failed'] : ['unfinished', 'Not all gates have run'];
}

/** What the gates said in the latest turn where any has answered. */
export function latestGates({ turns }: Outline): { turn: number; text: string } | undefined {
  const checked = turns.findLast(({ steps }) =>
    steps.some(({ kind, endedAt }) => kind === 'gate' && endedAt),
  );
  if (!checked) return undefined;
  const said = (['failed', 'improved', 'passed'] as const).map((status) => {
    const names = checked.steps.flatMap((step) =>
      step.kind === 'gate' && step.status === status ? step.name : [],
    );
    return names.length > 0 && `${shortList(names, 3)} ${status}`;
  });
  return { turn: checked.turn, text: listed(said, '; ') };
}
