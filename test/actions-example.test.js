import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT, systemProgram } from './support/environment.js';

const actionlint = systemProgram('actionlint');

it.skipIf(!actionlint)("the docs' workflow for GitHub Actions passes actionlint", () => {
  const [, workflow] = /```yml\n(.*?)```/s.exec(readFileSync(join(PROJECT, 'docs/triggers.md'), 'utf8'));
  const lint = (input) => spawnSync(actionlint, ['-'], { input, encoding: 'utf8' });
  expect(lint(workflow)).toMatchObject({ status: 0, stdout: '' });
  expect(lint(workflow.replace('runs-on', 'run-on')).status).toBe(1);
});
