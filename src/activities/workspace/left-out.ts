import { shortList } from '../../protocol/text.ts';

/** For paths that are only a convenience of one checkout. `what` is the base, or checkpoints. */
export function leftOutOf(what: string, paths: string[]): string {
  const why =
    'Pawl commits no installed package, cache, other checkout, link to this machine, or file in an empty submodule.';
  return `Left out of ${what}: ${shortList(paths)}. ${why} To commit one, add a line such as \`!/${paths[0]}\` to .gitignore.`;
}
