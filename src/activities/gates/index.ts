/** The kinds of gate. A new one is a file in this folder, a case here, and its schema. */
import { testCondition } from '../attempt/condition.ts';
import { checkApproval } from './approval.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';
import { checkDiff } from './diff.ts';
import { checkFile } from './file.ts';
import { checkJudge } from './judge.ts';
import { checkMetric } from './metric.ts';
import { checkRun } from './run.ts';
import { checkWait } from './wait.ts';

/** `begun`: an earlier attempt has found that the gate applies to this checkpoint. */
export async function checkGate(checking: Checking, begun = false): Promise<Check> {
  const { gate } = checking;
  const skipped = begun ? undefined : await checkCondition(checking);
  if (skipped) return skipped;
  switch (gate.kind) {
    case 'run':
      return checkRun({ ...checking, gate });
    case 'metric':
      return checkMetric({ ...checking, gate });
    case 'diff':
      return checkDiff({ ...checking, gate });
    case 'file':
      return checkFile({ ...checking, gate });
    case 'wait':
      return checkWait({ ...checking, gate });
    case 'judge':
      return checkJudge({ ...checking, gate });
    case 'approval':
      return checkApproval({ ...checking, gate });
  }
}

async function checkCondition({ attempt, gate, place }: Checking): Promise<Check | undefined> {
  if (gate.if === undefined) return undefined;
  const answer = await testCondition(attempt, {
    owner: `the gate ${gate.name}`,
    command: gate.if,
    place,
    timeoutMs: gate.timeoutMs,
  });
  if (answer.kind === 'broken') return { result: answer };
  if (answer.kind === 'yes') return undefined;
  return {
    evidence: { ...plainEvidence(gate, 'skipped', 'its `if` exited 1'), executions: [answer.executionId] },
  };
}
