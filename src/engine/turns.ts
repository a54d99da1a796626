/** A run's stored steps as turns: where each began and ended, and whether its work was kept. */
import { isFinal } from '../protocol/outcomes.ts';
import type { Position, RunState } from '../protocol/workflow.ts';
import type { RunRecord } from '../run/record.ts';
import type { StepRecord } from '../store/steps.ts';

type Steps = [StepRecord, ...StepRecord[]];

export interface Turn {
  turn: number;
  steps: Steps;
  from: Position;
  end: Position;
  changed: boolean;
  rolledBack: boolean;
}

/** In order of their numbers: a rerun under a corrected spec takes its baseline after the turns that it inherits. */
export function turnsOf(run: RunRecord, records: StepRecord[]): Turn[] {
  const byTurn = new Map<number, Steps>();
  for (const record of records) {
    const steps = byTurn.get(record.state.turn);
    if (steps) steps.push(record);
    else byTurn.set(record.state.turn, [record]);
  }

  return [...byTurn]
    .sort(([a], [b]) => a - b)
    .map(([turn, steps]) => {
      const merged = steps.findLast(
        ({ state }) => takesOver(state) && state.takeOver?.conflict !== undefined,
      );
      const from = (merged ?? steps[0]).state.turnStart;
      const last = steps.findLast(
        ({ state, outcome }) => (state.next.kind === 'step' || takesOver(state)) && outcome,
      )?.outcome;
      const end = (last && 'position' in last && last.position) || from;
      const following = byTurn.get(turn + 1)?.[0].state;
      const ending = isFinal(run.state) ? run.position : end;
      const kept = following && takesOver(following) ? end : (following?.turnStart ?? ending);
      const changed = end.tree !== from.tree;
      return { turn, steps, from, end, changed, rolledBack: changed && kept?.commit !== end.commit };
    });
}

/** Work that a rerun takes over may have been merged onto a newer base. */
function takesOver({ next, turn }: RunState): boolean {
  return next.kind === 'setup' && turn > 0;
}
