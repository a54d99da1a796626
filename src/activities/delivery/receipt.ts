import { markdownCell, plural } from '../../protocol/text.ts';
import type { Attempt } from '../attempt.ts';

const MAX_ROWS = 50;

/** What Pawl checked, as Markdown. Of a hidden gate it says only whether it passed. */
export async function receiptOf({ run, plan, state, services }: Attempt): Promise<string> {
  const { store } = services;
  const baseline = (await store.steps.since(run.id, 0)).filter(
    (step) => step.state.turn === 0 && step.evidence,
  );
  const rows = plan.gates.slice(0, MAX_ROWS).map((gate, index) => {
    const hidden = 'hidden' in gate && gate.hidden;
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
  const table = [['Gate', 'Level', 'Check', 'Before', 'After'], ...rows].map(
    (row) => `| ${row.map(markdownCell).join(' | ')} |`,
  );
  table.splice(1, 0, `|${' --- |'.repeat(5)}`);
  const { costUsd } = run.usage;
  const facts = [
    `Pawl ran the loop ${markdownCell(run.loop)} as \`${run.id}\``,
    run.items ? plural(run.items.total, 'item') : plural(state.turn, 'turn'),
    costUsd !== null && `$${costUsd.toFixed(2)}`,
    run.scripted && 'scripted, no model',
  ];
  const onlyJudges = plan.gates.every(({ kind }) => kind === 'judge');
  const checked = `${run.items ? "Each item passed its gates. The last one's" : 'These gates'} ran on ${state.position.commit}:`;
  return [
    `${facts.filter(Boolean).join(', ')}. ${checked}`,
    table.join('\n'),
    onlyJudges && "Success rests only on a model's opinion.",
  ]
    .filter(Boolean)
    .join('\n\n');
}
