/** A judge's findings as lines, and which of its earlier ones still stand. */
import { oneLine } from '../../protocol/text.ts';
import type { JudgeFinding, JudgeVerdict } from '../../protocol/verdict.ts';

const MAX_FINDINGS = 50;
const MAX_LINE_CHARS = 1500;

export interface Findings {
  /** The first of `count`, oldest first. */
  findings: string[];
  count: number;
  /** The same, with why each earlier one still stands. */
  feedback: string[];
  settled: number;
}

/** An earlier finding stands until the judge says that it is settled, or says nothing of any. */
export function findingsOf({ findings = [], earlier: answers }: JudgeVerdict, earlier: string[]): Findings {
  const standing = new Map<string, string | undefined>();
  if (answers)
    for (const [index, line] of earlier.entries()) {
      const answer = answers.find(({ number }) => number === index + 1);
      if (!answer?.settled) standing.set(line, oneLine(answer?.message ?? '', MAX_LINE_CHARS));
    }
  const settled = answers ? earlier.length - standing.size : 0;
  for (const line of findings.map(describeFinding)) if (!standing.has(line)) standing.set(line, undefined);
  const kept = [...standing].slice(0, MAX_FINDINGS);
  return {
    findings: kept.map(([line]) => line),
    count: standing.size,
    feedback: kept.map(([line, why]) =>
      why === undefined ? line : `${line} Not settled${why ? `: ${why}` : '.'}`,
    ),
    settled,
  };
}

/** Why a pass does not count, if it says nothing of an `earlier` finding. A fail always counts: asking again could only undo it. */
export function whyUnanswered({ verdict, earlier: answers = [] }: JudgeVerdict, earlier: string[]) {
  const index = earlier.findIndex((_, index) => !answers.some(({ number }) => number === index + 1));
  return verdict === 'pass' && index !== -1
    ? `\`earlier\` does not say whether finding ${index + 1} is settled`
    : undefined;
}

/** A pass is none while the judge holds to an `earlier` blocker. */
export function passes({ verdict, earlier: answers = [] }: JudgeVerdict, earlier: string[]): boolean {
  const blocks = answers.some(
    ({ number, settled }) => !settled && earlier[number - 1]?.startsWith('- [blocker]'),
  );
  return verdict === 'pass' && !blocks;
}

function describeFinding(finding: JudgeFinding | string): string {
  if (typeof finding === 'string') return `- ${oneLine(finding, MAX_LINE_CHARS)}`;
  const { file, line, severity, message, ...rest } = finding;
  const where = file ? `${file}${line ? `:${line}` : ''}: ` : '';
  const more = Object.keys(rest).length > 0 ? JSON.stringify(rest) : '';
  return `- ${oneLine(`${severity ? `[${severity}] ` : ''}${where}${message ?? ''} ${more}`, MAX_LINE_CHARS)}`;
}
