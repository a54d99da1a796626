/** Warnings: what is allowed, but probably not what the writer wants. */

import { existsSync } from 'node:fs';
import { createMask } from '../../protocol/secrets.ts';
import { quote } from '../diagnostics.ts';
import { warnOfSchedule, warnOfStrangersCode } from '../keys/trigger.ts';
import type { SpecDraft } from '../read/draft.ts';

export const LINTS: ((draft: SpecDraft) => void)[] = [
  missingEnvFile,
  secretInEnv,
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
