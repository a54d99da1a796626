import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeText } from '../spec/encoding.ts';
import { findOnPath } from '../system/programs.ts';

export interface Folder {
  names: string[];
  /** Any of them. */
  has(...names: string[]): boolean;
  /** Empty if it cannot be read. */
  read(name: string): string;
  isInstalled(program: string): boolean;
}

/** Programs are looked for on the PATH of `env`. */
export function folderAt(path: string, env: NodeJS.ProcessEnv = process.env): Folder {
  const names = readdirSync(path).sort();
  return {
    names,
    has: (...wanted) => wanted.some((name) => names.includes(name)),
    isInstalled: (program) => findOnPath(program, env.PATH) !== undefined,
    read(name) {
      try {
        return decodeText(readFileSync(join(path, name)));
      } catch {
        return '';
      }
    },
  };
}
