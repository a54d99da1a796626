/**
 * The prompt of an agent step. Each one stands alone, with the goal, the gates and the latest
 * evidence, so that a new conversation or a compacted one has lost nothing that matters.
 */
import { posix } from 'node:path';
import { cutMiddle } from '../protocol/text.ts';
import type { GatePlan, Inputs, Plan } from './plan.ts';
import { renderTemplate } from './template.ts';

export interface GateReport {
  /** The gate's index in the plan. */
  gate: number;
  passed: boolean;
  summary: string;
  feedback: string;
}

export interface PromptFacts {
  plan: Plan;
  inputs: Inputs;
  turn: number;
  /** From the last turn, or the baseline. */
  reports: GateReport[];
  notes?: string;
  /** Set when an earlier attempt at this step ended early. */
  lastAttempt?: { why: string; kept: boolean };
}

/** Shared by all the gates that failed. */
const MAX_EVIDENCE_CHARS = 30_000;

export function buildPrompt(facts: PromptFacts): string {
  const { plan, inputs, turn, notes, lastAttempt } = facts;
  const sections = [
    // A heading comes first, since some runtimes read a leading slash as a command.
    section('Goal', renderTemplate(plan.goal, { inputs, turn }).replace(/\n+$/, '')),
    section('How the work is checked', rules(facts), plan.gates.map(describeGate).join('\n')),
    evidence(facts),
    notes?.trim() && section('Your notes from earlier turns', notes.trim()),
    lastAttempt &&
      section(
        'The last attempt at this turn ended early',
        `${lastAttempt.why} ${lastAttempt.kept ? 'Its changes are still in place.' : 'The files are as they were before it.'}`,
      ),
    section('Working in this loop', conduct(plan)),
  ];
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}

function rules({ plan, turn }: PromptFacts): string {
  return (
    `This is turn ${turn} of at most ${plan.stop.maxTurns}. When you stop, Pawl commits the files and runs these ` +
    'gates itself. The loop ends well only when all of them pass; nothing that you say ends it.'
  );
}

function describeGate(gate: GatePlan): string {
  return `- ${gate.name}: ${code(gate.run)} must exit 0`;
}

function evidence({ plan, turn, reports }: PromptFacts): string | undefined {
  if (reports.length === 0) return undefined;
  const share = Math.floor(
    MAX_EVIDENCE_CHARS / Math.max(1, reports.filter(({ feedback }) => feedback).length),
  );
  const parts = reports.map(({ gate, passed, summary, feedback }) => {
    const heading = `## ${plan.gates[gate]?.name}: ${passed ? 'passed' : 'failed'} (${summary})`;
    return feedback ? `${heading}\n\n${block(cutMiddle(feedback, share))}` : heading;
  });
  return section(
    turn === 1 ? 'What the gates say before any work' : `What the gates said after turn ${turn - 1}`,
    ...parts,
  );
}

function conduct({ workspace }: Plan): string {
  const dir = posix.relative(`/${workspace.dir}`, '/.pawl-run');
  return [
    '- Nobody is watching, so do not ask questions. Meet the goal itself: do not weaken, skip or special-case a check.',
    '- You are in a git worktree made for this run. Stay on its branch; there is no need to commit.',
    `- Put what a later turn should know in ${dir}/NOTES.md. It is never committed.`,
    `- If you cannot go on without a person, say what you need in ${dir}/BLOCKED.md and stop.`,
  ].join('\n');
}

function section(title: string, ...paragraphs: string[]): string {
  return [`# ${title}`, ...paragraphs].join('\n\n');
}

function code(text: string): string {
  return /[`\n]/.test(text) ? `\n${block(text.trimEnd())}\n` : `\`${text}\``;
}

/** The fence is longer than any in the text, so the text cannot close it. */
function block(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}
