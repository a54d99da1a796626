/** The scripted runtime's file: its schema, and its compilation into a `Script`. */
import * as z from 'zod';
import type { Script, ScriptAction } from '../agent-plan.ts';
import type { Diagnostic } from '../diagnostics.ts';
import type { SpecDraft } from '../read/draft.ts';
import { readShape } from '../read/shape.ts';
import { checkShellSyntax } from '../read/shell-syntax.ts';
import { type Path, readTree } from '../read/tree.ts';
import * as field from '../schema/fields.ts';

const tokens = field.count(0, Number.MAX_SAFE_INTEGER).optional();

const failure = z.strictObject({
  message: field.text,
  kind: z
    .enum(['transient', 'usage-limit', 'auth', 'billing', 'context', 'resume', 'rejected', 'broken'])
    .default('transient'),
  times: field.count(1, 1_000_000).optional(),
  retryAfter: field.duration.optional(),
});

const action = field.oneOfKinds({
  say: z.strictObject({ say: field.anyText.meta({ examples: ['Looking at it.'] }) }),
  write: z.strictObject({
    write: z.strictObject({ path: field.repositoryFile, content: z.string().default('') }),
  }),
  delete: z.strictObject({ delete: field.repositoryFile }),
  run: z.strictObject({ run: field.command }),
  delay: z.strictObject({ delay: field.timeout }),
  usage: z.strictObject({
    usage: z.strictObject({
      inputTokens: tokens,
      cachedInputTokens: tokens,
      outputTokens: tokens,
      costUsd: z.number().min(0).optional(),
    }),
  }),
  error: z.strictObject({ error: z.union([field.text, failure]) }),
});

const scriptSchema = field.topLevel({ turns: z.array(z.array(action)).min(1) });

export interface CompiledScript {
  script?: Script;
  /** With the script's own name and positions. A file that cannot be read is reported on the draft. */
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

/** Compiles the script `file`, which the spec names at `namedAt`. */
export function compileScript(draft: SpecDraft, namedAt: Path, file: string): CompiledScript {
  const opened = draft.open('script', namedAt, file);
  if (opened.state !== 'read')
    return { errors: opened.state === 'undecodable' ? [opened.error] : [], warnings: [] };

  const { source } = opened;
  const root = readTree(source);
  const shaped = root && readShape(source, root, scriptSchema);
  checkShellSyntax(source, shaped?.commands ?? [], draft.has(['workspace', 'sandbox', 0]));
  const turns = shaped?.value?.turns;
  const script = turns && { turns: turns.map((turn) => turn.map(planAction)) };
  return { script, errors: source.errors, warnings: source.warnings };
}

function planAction(written: z.output<typeof action>): ScriptAction {
  if ('say' in written) return { kind: 'say', text: written.say };
  if ('write' in written) return { kind: 'write', ...written.write };
  if ('delete' in written) return { kind: 'delete', path: written.delete };
  if ('run' in written) return { kind: 'run', command: written.run };
  if ('delay' in written) return { kind: 'delay', ms: written.delay };
  if ('usage' in written) return { kind: 'usage', ...written.usage };
  const { error } = written;
  const { kind, retryAfter, ...rest } = typeof error === 'string' ? failure.parse({ message: error }) : error;
  return {
    kind: 'error',
    errorKind: kind,
    ...rest,
    ...(retryAfter !== undefined && { retryAfterMs: retryAfter }),
  };
}
