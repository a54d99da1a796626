/** Projects that are driven by make or just. */

import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { followRecipes, recipeChecks } from './recipe-files.ts';
import { shell } from './rules.ts';

export const recipes: Ecosystem = {
  detect,
  language: shell,
  follow: followRecipes,
  checks: recipeChecks,
  needsInstall: () => false,
};

function detect({ names, read }: Folder): Toolchain | undefined {
  for (const file of names.filter((name) => /^((GNU)?make|\.?just)file$/i.test(name))) {
    const target = ['test', 'tests', 'check'].find((name) =>
      new RegExp(`^${name} *:(?!=)`, 'm').test(read(file)),
    );
    if (target) return { test: `${/just/i.test(file) ? 'just' : 'make'} ${target}` };
  }
  return undefined;
}
