import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { markdownCell, markdownLine, markdownTable, plural } from '../../protocol/text.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { Attempt } from '../attempt/attempt.ts';

const MAX_ROWS = 50;
const MAX_LINE_CHARS = 700;

/** What Pawl checked, as Markdown. Of a hidden gate it says only whether it passed. */
export async function receiptOf({ run, plan, state, services }: Attempt): Promise<string> {
  const baseline = await services.store.steps.baseline(run.id);
  const rows = plan.gates.slice(0, MAX_ROWS).map((gate, index) => {
    const hidden = isHidden(gate);
    const { status = 'pending', summary } = run.gates[index] ?? {};
    const before = baseline.findLast(({ name }) => name === gate.name)?.evidence?.status ?? 'not run';
    const check = hidden ? 'hidden' : 'run' in gate ? gate.run : gate.kind;
    return [
      gate.name,
      `${gate.level}`,
      check,
      before,
      hidden || !summary ? status : `${status} (${summary})`,
    ];
  });
  const { costUsd } = run.usage;
  const facts = [
    `Pawl ran the loop ${markdownCell(run.loop)} as \`${run.id}\``,
    run.items ? plural(run.items.total, 'item') : plural(state.turn, 'turn'),
    costUsd !== null && `$${costUsd.toFixed(2)}`,
    run.scripted && 'scripted, no model',
  ];
  const onlyJudges = plan.gates.every(({ level }) => level === 4);
  const checked = `${run.items ? "Each item passed its gates. The last one's" : 'These gates'} ran on ${state.position.commit}:`;
  return [
    describeConfirmation(run.confirmation)
      .slice(0, MAX_ROWS)
      .map((line) => `> ${markdownLine(line, MAX_LINE_CHARS)}`)
      .join('\n>\n'),
    `${facts.filter(Boolean).join(', ')}. ${checked}`,
    markdownTable(['Gate', 'Level', 'Check', 'Before', 'After'], rows),
    onlyJudges && "Success rests only on a model's opinion.",
    run.confirmation?.notChecked.map((line) => markdownLine(line, MAX_LINE_CHARS)).join(' '),
  ]
    .filter(Boolean)
    .join('\n\n');
}
