/** The part of a pull request's body that is Pawl's: what it checked. The rest is the agent's, and then people's. */

import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { markdownCell, markdownLine, markdownTable, plural } from '../../protocol/text.ts';
import { winnerOf } from '../../run/record.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import { handOverAt } from '../agent/choice.ts';
import type { StepScope } from '../attempt/scope.ts';

const OPENS = '<!-- pawl-receipt: each push rewrites what is between these two comments -->';
const CLOSES = '<!-- /pawl-receipt -->';
const MAX_FINDINGS = 20;
const MAX_ROWS = 50;
const MAX_LINE_CHARS = 700;

/** What Pawl checked, as Markdown. Of a hidden gate it says only whether it passed. */
export async function receiptOf(scope: StepScope): Promise<string> {
  const { run, plan, state, services } = scope;
  const findings = await findingsOf(scope);
  const baseline = await services.store.steps.baseline(run.id);
  const rows = plan.gates.slice(0, MAX_ROWS).map((gate, index) => {
    const hidden = isHidden(gate);
    const { status = 'pending', summary } = run.gates[index] ?? {};
    const before = baseline.findLast(({ name }) => name === gate.name)?.evidence?.status ?? 'not run';
    const check = hidden ? 'hidden' : 'run' in gate ? gate.run : gate.kind;
    return [
      gate.name,
      `${gate.level}`,
      gate.until ? `until ${check}` : check,
      before,
      hidden || !summary || findings.has(gate.name) ? status : `${status} (${summary})`,
    ];
  });
  const { costUsd } = run.usage;
  const winner = winnerOf(run);
  const facts = [
    `Pawl ran the loop ${markdownCell(run.loop)} as \`${run.id}\``,
    run.continues && `going on from \`${run.continues.of}\``,
    run.items ? plural(run.items.total, 'item') : plural(state.turn, 'turn'),
    winner && `won by ${markdownCell(winner.label)} of ${run.candidates?.length}`,
    costUsd !== null && `$${costUsd.toFixed(2)}`,
    run.scripted && 'scripted, no model',
  ];
  const onlyJudges = plan.gates.every(({ level }) => level === 4);
  const checked = `${run.items ? "The end result passes every item's level 1 and 2 gates. The last item's gates" : 'These gates'} ran on ${state.position.commit}:`;
  return [
    OPENS,
    describeConfirmation(run.confirmation)
      .slice(0, MAX_ROWS)
      .map((line) => `> ${markdownLine(line, MAX_LINE_CHARS)}`)
      .join('\n>\n'),
    `${facts.filter(Boolean).join(', ')}. ${checked}`,
    markdownTable(['Gate', 'Level', 'Check', 'Before', 'After'], rows),
    ...describeFindings(findings, run.id),
    await describeHandOvers(scope),
    plan.workspace.state === 'external' &&
      'The work is outside git. The gates saw it as it was when they ran.',
    onlyJudges && "Success rests only on a model's opinion.",
    run.confirmation?.notChecked.map((line) => markdownLine(line, MAX_LINE_CHARS)).join(' '),
    CLOSES,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Who took over from whom, and why. The agent's own words for it may name an account, and stay out. */
async function describeHandOvers({ run, services: { store } }: StepScope): Promise<string> {
  const items = run.items ? await store.items.of(run.id) : [{ runId: run.id, label: '' }];
  const lines = new Set<string>();
  for (const { runId, label } of items) {
    const own = runId && (await store.runs.get(runId));
    for (const id of own ? [winnerOf(own)?.runId ?? [], own.id].flat() : [])
      for (const { name, state } of await store.steps.handOvers(id)) {
        const change = handOverAt(state);
        const turn = label ? `${label}, turn` : 'Turn';
        if (change) lines.add(`${turn} ${change.turn}, ${name}: ${change.to} took over, as ${change.cause}.`);
      }
  }
  const earlier = lines.size - MAX_FINDINGS;
  return [
    ...(earlier > 0 ? [`${plural(earlier, 'earlier change')} of agent.`] : []),
    ...[...lines].slice(-MAX_FINDINGS),
  ]
    .map((line) => `- ${markdownLine(line, MAX_LINE_CHARS)}`)
    .join('\n');
}

/** What the judges that passed the work had to say of it. */
async function findingsOf({ run, plan, services: { store } }: StepScope): Promise<Map<string, string[]>> {
  const judged = (run.tip && (await store.runs.get(run.tip.child))) || run;
  const findings = new Map<string, string[]>();
  for (const [index, gate] of plan.gates.entries()) {
    const { status, lease } = judged.gates[index] ?? {};
    if (gate.kind !== 'judge' || isHidden(gate) || status !== 'passed' || lease === undefined) continue;
    const { feedback = '' } = (await store.steps.get(judged.id, lease))?.evidence ?? {};
    findings.set(gate.name, feedback.split('\n').filter(Boolean));
  }
  return findings;
}

function describeFindings(findings: Map<string, string[]>, runId: string): string[] {
  const most = Math.ceil(MAX_FINDINGS / findings.size);
  return [...findings].flatMap(([gate, lines]) => {
    const shown = lines.slice(0, most).map((line) => `- ${markdownLine(line.slice(2), MAX_LINE_CHARS)}`);
    if (lines.length > most) shown.push(`- There are more, which \`pawl evidence ${runId}\` shows.`);
    return lines.length > 0
      ? [`The judge ${markdownCell(gate)} passed it, and found:`, shown.join('\n')]
      : [];
  });
}

/** `body` with this receipt in the place of its last one. If that is gone, it goes on top. */
export function withReceipt(body: string, receipt: string): string {
  const start = body.indexOf(OPENS);
  const end = body.indexOf(CLOSES, start);
  if (start < 0 || end < 0) return `${receipt}\n\n${body}`;
  return body.slice(0, start) + receipt + body.slice(end + CLOSES.length);
}
