/**
 * The whole output of a gate that failed. It waits beside the worktree, and is copied in for the
 * agent's next step. The store never holds it, so a run that has moved to another host goes without.
 */

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { slug } from '../../protocol/home.ts';
import type { GateReport } from '../../spec/prompts/evidence.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { StepScope } from '../attempt/scope.ts';
import { UNSTORED } from '../workspace/run-files.ts';

/** Gives the name for the evidence. */
export function keepLog({ workspace }: StepScope, executionId: string, text: string): string {
  const folder = join(workspace.dir, UNSTORED.logs);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, executionId), text);
  return executionId;
}

/** Puts these reports' logs where the agent can read them, and forgets all others. */
export function offerLogs(
  { workspace, plan }: StepScope,
  reports: (GateReport & Pick<GateEvidence, 'log'>)[],
): GateReport[] {
  const folder = join(workspace.dir, UNSTORED.logs);
  if (!existsSync(folder)) return reports;
  const kept = readdirSync(folder);
  for (const name of kept)
    if (!reports.some(({ log }) => log === name)) rmSync(join(folder, name), { recursive: true });

  const { files } = workspace;
  files.makeFolder('');
  files.remove(UNSTORED.logs);
  return reports.map((report) => {
    if (report.gate === 'confirm' || report.log === undefined || !kept.includes(report.log)) return report;
    const path = join(UNSTORED.logs, `${report.gate + 1}-${slug(plan.gates[report.gate]?.name ?? '')}.log`);
    files.write(path, readFileSync(join(folder, report.log)));
    return { ...report, logFile: relative(workspace.workdir().cwd, join(files.dir, path)) };
  });
}
