import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { CLI } from '../support/environment.js';
import { blocksOf } from '../support/manual.js';
import { Project, writeFiles } from '../support/project.js';

it('the tutorial works as it is written', () => {
  const project = new Project({}, { ownService: true, git: false });
  writeFiles(project.dir, { 'bin/pawl': `#!/bin/sh\nexec node '${CLI}' "$@"\n` });
  const env = { ...project.env, PATH: `${join(project.dir, 'bin')}:${project.env.PATH}` };
  project.sh('git config --global user.name Reader && git config --global user.email reader@example.com');

  let cwd = project.repo;
  let printed = '';
  for (const { place, language, text, file } of blocksOf('docs/tutorial.md')) {
    if (file) writeFiles(cwd, { [file]: text });
    else if (language === 'sh') {
      const script = `exec 2>&1; trap 'pwd > "$OUT/cwd"' EXIT\n${text}`;
      const { status, stdout } = spawnSync('sh', ['-ec', script], {
        cwd,
        env,
        encoding: 'utf8',
        timeout: 120_000,
      });
      expect(status, `${place}\n${stdout}`).toBe(Number(/# exits (\d+)/.exec(text)?.[1] ?? 0));
      [cwd, printed] = [project.out('cwd').trim(), stdout];
    } else {
      // Any other block shows how lines of the last output start, in their order.
      const lines = printed.split('\n');
      for (const shown of text.trimEnd().split('\n')) {
        const at = lines.findIndex((line) => line.startsWith(shown));
        expect(at, `${place}: no "${shown}" in\n${printed}`).not.toBe(-1);
        lines.splice(0, at + 1);
      }
    }
  }
  expect(project.sh('git show main:total.mjs', cwd)).toContain('reduce');
});
