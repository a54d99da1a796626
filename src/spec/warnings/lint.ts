/** Warnings: what is allowed, but probably not what the writer wants. */

import { existsSync } from 'node:fs';
import { createMask } from '../../protocol/secrets.ts';
import { quote } from '../diagnostics.ts';
import { warnOfSchedule, warnOfStrangersCode } from '../keys/trigger.ts';
import type { SpecDraft } from '../read/draft.ts';
import { parseRule } from '../rules.ts';

export const LINTS: ((draft: SpecDraft) => void)[] = [
  missingEnvFile,
  secretInEnv,
  noCommandAllowed,
  warnOfSchedule,
  warnOfStrangersCode,
];

/** Not an error, since a file of secrets is often absent where a spec is only validated. */
function missingEnvFile(draft: SpecDraft): void {
  const { envFile } = draft.spec;
  if (envFile === undefined || existsSync(draft.resolve(envFile))) return;
  draft.warn(['envFile'], {
    message: `The \`envFile\` ${quote(envFile)} does not exist.`,
    hint: `Create it before running the loop. The path is relative to the spec: ${draft.resolve(envFile)}`,
  });
}

/** The value is not repeated: warnings are printed, and end up in logs. */
function secretInEnv(draft: SpecDraft): void {
  for (const [name, value] of Object.entries(draft.spec.env ?? {})) {
    if (typeof value !== 'string' || createMask()(value) === value) continue;
    draft.warn(['env', name], {
      message: `${quote(name)} looks like a secret, and a spec is stored as it is written.`,
      hint: 'Set it in your shell, or in an `envFile`.',
    });
  }
}

/** One rule about files turns every command from allowed to denied, which few who write it expect. */
function noCommandAllowed(draft: SpecDraft): void {
  for (const { role, path, agent } of draft.agents) {
    const { approvals, permissions = 'workspace' } = agent;
    if (role === 'judge' || !approvals || permissions !== 'workspace') continue;
    if (draft.has([...path, 'approvals', 'otherwise']) || approvals.allow?.some(isOfCommands)) continue;
    draft.warn([...path, 'approvals'], {
      message: 'These `approvals` deny every command: no `allow` rule names one, and `otherwise` is `deny`.',
      hint: 'Add `otherwise: allow` to allow what no `deny` rule forbids, or `otherwise: deny` if you mean it.',
    });
  }
}

function isOfCommands(text = ''): boolean {
  const parsed = parseRule(text);
  if (!parsed.ok) return false;
  return (parsed.rule.kind === 'every' ? parsed.rule.of : parsed.rule.kind) === 'execute';
}
