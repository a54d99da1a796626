/** Asks the shell that will run a spec's commands whether it can read them. With `-n` it runs nothing. */
import { spawnSync } from 'node:child_process';
import type { Problem } from '../diagnostics.ts';
import { subject } from './messages.ts';
import type { WrittenCommand } from './shape.ts';
import type { Source } from './source.ts';
import { offsetIn } from './tree.ts';

/** Plain or single-quoted words, none of them the shell's own, need no process to check them. */
const MAY_BE_WRONG =
  /[^\w \t\n./=:@,+*-]|\b(if|then|elif|else|fi|do|done|case|esac|while|until|for|in|function|select|coproc)\b/;
/** These change how the lines after them are read, which `-n` cannot know. */
const CHANGES_SYNTAX = /^[ \t]*(alias|shopt)\s/m;
/** A shell reads a line at a time, so it never sees what follows one of these. */
const LEAVES = /^(exit\b|exec +[^\s\d<>]).*$/m;

/** `elsewhere`: a sandbox or another host may have another `/bin/sh`, so bash must refuse the command too. */
export function checkShellSyntax(source: Source, commands: WrittenCommand[], elsewhere: boolean): void {
  const problems = new Map<string, Problem | undefined>();
  for (const { text, node, path } of commands) {
    if (!problems.has(text)) problems.set(text, problemWith(text, elsewhere));
    const problem = problems.get(text);
    if (!problem) continue;
    const message = `${subject(path)} is not valid shell: ${problem.message}.`;
    source.error(offsetIn(source, node, problem.index), { ...problem, message });
  }
}

function problemWith(command: string, elsewhere: boolean): Problem | undefined {
  if (!MAY_BE_WRONG.test(command.replace(/'[^']*'/g, '-')) || CHANGES_SYNTAX.test(command)) return undefined;
  const complaint = complaintOf('/bin/sh', command);
  if (!complaint) return undefined;
  const last = LEAVES.exec(command);
  if (last && !complaintOf('/bin/sh', command.slice(0, last.index + last[0].length))) return undefined;
  const inBash = complaintOf('bash', command);
  if (elsewhere && !inBash) return undefined;

  const [, line = '1', cause = complaint] = /(\d+): (?:syntax error:? )?(.*)/i.exec(complaint) ?? [];
  const lines = command.trimEnd().split('\n').slice(0, Number(line));
  return {
    message: cause,
    hint:
      inBash === ''
        ? "That is bash's syntax, and commands run in /bin/sh. Write it as `bash -c '…'`, or put it in a script."
        : 'Commands run in /bin/sh. Look for a quote, a bracket or a block that is not closed.',
    index: lines.join('\n').length - (lines.at(-1) ?? '').trimStart().length,
  };
}

/** Empty if the shell can read the command, and undefined if it could not be asked. */
function complaintOf(shell: string, command: string): string | undefined {
  const { status, stderr } = spawnSync(shell, ['-n', '-c', '--', command], {
    env: { PATH: process.env.PATH, LC_ALL: 'C' },
    stdio: ['ignore', 'ignore', 'pipe'],
    encoding: 'utf8',
    timeout: 5000,
  });
  if (status === null) return undefined;
  return status === 0 ? '' : stderr.split('\n').find((line) => line && !line.includes('warning:'));
}
