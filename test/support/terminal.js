/** The CLI on a real terminal, which `script` provides. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { CLI, systemProgram } from './environment.js';

export const HAS_TERMINAL = process.platform === 'linux' && Boolean(systemProgram('script'));

/** `type` waits for a prompt and answers it. `closed` gives the exit code. */
export function onTerminal(project, ...args) {
  const command = [process.execPath, CLI, ...args].map((word) => `'${word}'`).join(' ');
  const terminal = spawn('script', ['-qec', command, '/dev/null'], {
    cwd: project.repo,
    env: { ...project.env, TERM: 'xterm' },
  });
  onTestFinished(() => terminal.kill());
  const closed = once(terminal, 'close').then(([code]) => code);
  let screen = '';
  terminal.stdout.on('data', (text) => {
    screen += text;
  });
  const type = async (prompt, keys) => {
    await expect.poll(() => screen).toMatch(prompt);
    screen = '';
    terminal.stdin.write(keys);
  };
  return { type, closed };
}
