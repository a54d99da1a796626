/** `cargo test`. Its probe is probes/cargo.cjs. */
import { failed, matches, textAfter } from './console.ts';
import type { Runner } from './runner.ts';
import type { TestResult } from './test-result.ts';

export const cargoTest: Runner = {
  name: 'cargo test',
  programs: ['cargo'],
  relay: { probe: 'cargo.cjs', commands: ['test', 't'] },
  failuresIn,
};

function failuresIn(lines: string[]): TestResult[] {
  const ends = (line: string) => /^(---- |failures:$|stack backtrace:$|note: run with)/.test(line);
  const messages = new Map<string, string>();
  for (const [index, listed, shown] of matches(lines, /^test (.+) \.\.\. FAILED$|^---- (.+) stdout ----$/)) {
    const name = (listed || shown).replace(/ - should panic$/, '');
    if (listed || messages.has(name)) messages.set(name, shown && textAfter(lines, index, ends));
  }
  return [...messages].map(([name, message]) => failed(name, message));
}
