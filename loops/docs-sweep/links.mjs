/** Fails if a Markdown file links to a relative path that does not exist. */
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unescape as decode } from 'node:querystring';

// The sweep may not change those that are left out.
const paths = ['*.md', ':!*AGENTS.md', ':!*CLAUDE.md', ':!*CHANGELOG.md'];
const files = execFileSync('git', ['ls-files', '-z', '--', ...paths], { encoding: 'utf8' }).split('\0');

for (const file of files.filter(existsSync)) {
  const prose = readFileSync(file, 'utf8').replace(/(`+|~~~).*?\1/gs, '');
  for (const [, target] of prose.matchAll(/\]\((?![a-z][\w+.-]*:|[/<])((?:[^()#?\s]|\([^()\s]*\))+)/gi)) {
    const path = join(dirname(file), decode(target));
    if (existsSync(path) || existsSync(`${path}.md`) || path.startsWith('..')) continue;
    console.log(`${file} links to ${target}, which does not exist.`);
    process.exitCode = 1;
  }
}
