/** A `.gitattributes` can change what a file holds on disk, and leave its object as it is. */
import { type Git, nulTerminated, type RawPath } from './git.ts';

const CONVERSIONS = ['eol', 'working-tree-encoding', 'filter', 'ident'];
/** Values that leave the bytes alone. */
const NEUTRAL = /^(unspecified|unset|lf)$/;

export function isAttributesFile(path: RawPath): boolean {
  return /(^|\/)\.gitattributes$/.test(path);
}

/** Those of `paths` that the attributes in one index would write to disk differently from those in the other. */
export async function convertedDifferently(one: Git, other: Git, paths: RawPath[]): Promise<Set<RawPath>> {
  const read = (git: Git) =>
    git.fields(['check-attr', '--cached', '-z', '--stdin', ...CONVERSIONS], { input: nulTerminated(paths) });
  const [before, after] = await Promise.all([read(one), read(other)]);
  const differing = new Set<RawPath>();
  // Each answer is a path, an attribute and its value.
  for (let at = 0; at < before.length; at += 3) {
    const [was, is] = [before, after].map((fields) => fields[at + 2]?.replace(NEUTRAL, ''));
    if (was !== is) differing.add(before[at] ?? '');
  }
  return differing;
}
