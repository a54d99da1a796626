/** In `tests && lint`, a failure that is allowed would keep the lint from ever running. */
import { parse } from 'unbash';
import { quote } from '../../system/supervisor.ts';

/** A file among the probes' results. */
export const FAILED_ELSEWHERE = 'failed-elsewhere';

/**
 * The command, with its last `&&` chain made to go on after a part in which tests failed. It still
 * exits with that part's code. A part that fails in any other way ends it, and leaves FAILED_ELSEWHERE.
 */
export function pastFailingTests(command: string, results: string): string {
  const { commands, errors } = parse(command);
  const last = commands.at(-1);
  // One that reads exit codes manages its own, and a here-document does not lie within its part.
  if (!last || last.background || errors?.length || /\$\?|<</.test(command)) return command;
  const chain = last.command;
  if (chain.type === 'AndOr' && chain.operators.includes('||')) return command;
  const parts = chain.type === 'AndOr' ? chain.commands : [last];
  if (commands.length === 1 && parts.length === 1) return command;

  const functions = [
    `pawl_red() { cat ${quote(results)}/* 2>/dev/null | grep -c '"status": *"failed"' || :; }`,
    'pawl_part() { pawl_before=$(pawl_red); }',
    `pawl_failed() { pawl_code=$?; [ "$(pawl_red)" -gt "$pawl_before" ] && return; touch ${quote(`${results}/${FAILED_ELSEWHERE}`)} 2>/dev/null || :; exit "$pawl_code"; }`,
  ];
  const steps = parts.map(({ pos, end }) => `pawl_part; ${command.slice(pos, end)} || pawl_failed`);
  return `${functions.join('; ')}; pawl_code=0; ${command.slice(0, last.pos)}${steps.join('; ')}; exit "$pawl_code"`;
}
