/** Gates and their evidence, as a model may see them. Every prompt goes through here, so a hidden gate is hidden in one place. */
import { cutMiddle, shortList } from '../../protocol/text.ts';
import { kindOf } from '../gates.ts';
import { type GatePlan, leadMetricOf, type Plan } from '../plan.ts';
import { renderTemplate, type TemplateScope } from '../template.ts';
import { block, bullets, code } from './markdown.ts';

export interface GateReport {
  /** The gate's index in the plan, or the confirmation of their pass. */
  gate: number | 'confirm';
  status: 'passed' | 'failed' | 'skipped';
  summary: string;
  feedback: string;
  /** Every failing test, when they are known. */
  failing?: string[];
  /** Where the agent can read the whole output. */
  logFile?: string;
}

/** Shared by all the gates that have something to say. */
const MAX_EVIDENCE_CHARS = 30_000;

export function isHidden(gate: GatePlan | undefined): boolean {
  return gate !== undefined && 'hidden' in gate && gate.hidden;
}

function gateAt({ gates }: Plan, gate: GateReport['gate']): GatePlan | undefined {
  return gate === 'confirm' ? undefined : gates[gate];
}

export function describeGates(plan: Plan, scope: TemplateScope): string {
  const render = (template: string) => prose(template, scope);
  return bullets(
    plan.gates.map((gate) => {
      const name = gate.until ? `${gate.name} (says when the work is done)` : gate.name;
      if (isHidden(gate)) return `${name}: a held-out check, of which you learn only whether it passed`;
      const demand = kindOf(gate).demand(gate, { render, isLead: gate === leadMetricOf(plan) });
      return `${name}: ${demand}${gate.if ? `, whenever ${code(gate.if)} exits 0` : ''}`;
    }),
  );
}

/** The steps' outputs do not exist yet, and last turn's would mislead. */
function prose(template: string, scope: TemplateScope): string {
  const steps = Object.keys(scope.steps ?? { work: '' }).map((name) => [
    name,
    { output: '(your final message)' },
  ]);
  return renderTemplate(template, { ...scope, steps: Object.fromEntries(steps) })
    .trim()
    .replaceAll('\n', '\n  ');
}

export function describeEvidence(plan: Plan, reports: GateReport[], before: GateReport[] = []): string[] {
  const visible = reports.filter(({ gate, feedback }) => feedback && !isHidden(gateAt(plan, gate)));
  const share = Math.floor(MAX_EVIDENCE_CHARS / Math.max(1, visible.length));
  return reports.map((report) => {
    const last = before.find(({ gate }) => gate === report.gate);
    const shift = last && !isHidden(gateAt(plan, report.gate)) ? describeShift(last, report) : '';
    const feedback = visible.includes(report) && block(cutMiddle(report.feedback, share));
    const log = feedback && report.logFile && `The whole output is in ${code(report.logFile)}.`;
    return [`## ${headline(plan, report)}`, shift, feedback, log].filter(Boolean).join('\n\n');
  });
}

export function headline(plan: Plan, { gate, status, summary }: GateReport): string {
  return `${gateAt(plan, gate)?.name ?? 'Confirmation'}: ${status}${isHidden(gateAt(plan, gate)) ? '' : ` (${summary})`}`;
}

function describeShift(last: GateReport, now: GateReport): string {
  const only = (a: GateReport, b: GateReport) =>
    a.failing && b.failing ? a.failing.filter((name) => !b.failing?.includes(name)) : [];
  const [broken, fixed] = [only(now, last), only(last, now)];
  return [
    last.status === 'passed' &&
      now.status === 'failed' &&
      'This gate is newly failing: it passed the turn before.',
    last.status === 'failed' && now.status === 'passed' && 'This gate is newly fixed.',
    broken.length > 0 && `Newly failing: ${shortList(broken, 20)}`,
    fixed.length > 0 && `Newly fixed: ${shortList(fixed, 20)}`,
  ]
    .filter(Boolean)
    .join('\n');
}
