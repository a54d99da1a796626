import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Build } from './home.ts';

/** The path of a file of the build, all of which lie side by side. */
export function builtFile(name: string): string {
  return fileURLToPath(new URL(name, import.meta.url));
}

export function thisBuild(): Build {
  return JSON.parse(readFileSync(builtFile('build.json'), 'utf8')) as Build;
}
