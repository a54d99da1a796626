import type { Receipt } from '../protocol/events.ts';
import type { CheckRecord } from '../protocol/evidence.ts';
import type { GatePlan } from '../spec/plan.ts';
import type { GateEvidence } from './steps.ts';

/** A gate's stored evidence, as a receipt shows it. */
export function checkRecord(
  gate: GatePlan,
  checkpoint: string,
  evidence: GateEvidence,
  receipts: Map<string, Receipt>,
): CheckRecord {
  const { status, summary, flaky = false, value = null, feedback } = evidence;
  const executions = evidence.executions
    .flatMap((id) => receipts.get(id) ?? [])
    .map(({ executionId, command, exitCode, durationMs, outputHash }) => ({
      executionId,
      command,
      exitCode,
      durationMs,
      outputHash,
    }));
  const { command = null, exitCode = null, durationMs = null, outputHash = null } = executions.at(-1) ?? {};
  const remarks = gate.level >= 4 && feedback ? feedback : undefined;
  return {
    gate: gate.name,
    level: gate.level,
    status,
    summary,
    checkpoint,
    flaky,
    value,
    command,
    exitCode,
    durationMs,
    outputHash,
    remarks,
    executions,
  };
}
