/** Removes runs' refs from a repository, and from its submodules' unless something still needs their commits. */
import type { Environment } from '../../protocol/home.ts';
import type { Git } from './git.ts';
import { listRefs, setRefs } from './refs.ts';
import { bareGit } from './repository.ts';
import { allStores, GITLINK } from './submodules.ts';

const CLOCK_SKEW_MS = 24 * 3_600_000;

interface Runs {
  /** As their refs have them. */
  names: Set<string>;
  /** When the first started. No older commit can point at one of theirs. */
  since: number;
}

export async function removeRunRefs(
  gitDir: string,
  checkouts: (string | null)[],
  { names, since }: Runs,
  env: Environment,
): Promise<void> {
  const refsOfRuns = async (git: Git) =>
    [...(await listRefs(git, 'refs/pawl', 'refs/fetched'))].filter(([ref]) =>
      names.has(ref.split('/')[2] ?? ''),
    );
  const remove = (git: Git, refs: [string, string][]) =>
    setRefs(
      git,
      refs.map(([ref]) => [ref, null]),
    );
  // Git refuses to work for a submodule whose folder has been removed, unless it is given another.
  const gitIn = (dir: string) => bareGit(dir, env).with({ GIT_WORK_TREE: dir });

  await remove(gitIn(gitDir), await refsOfRuns(gitIn(gitDir)));

  // Git does not know that a commit needs its submodules' commits. Parents come first, since what stays in one is needed in the next.
  const pointedAt = new Set<string>();
  let level = new Map([[gitDir, checkouts]]);
  const seen = new Set([gitDir]);
  while (level.size > 0) {
    const parents = level;
    level = new Map();
    for (const [parent, folders] of parents)
      for (const store of await allStores(
        parent,
        [...new Set(folders)].filter((each) => each !== null),
        env,
      ))
        if (!seen.has(store.gitDir))
          level.set(store.gitDir, [...(level.get(store.gitDir) ?? []), store.checkout]);

    const unread = [...parents.keys()];
    for (const dir of level.keys()) {
      seen.add(dir);
      const git = gitIn(dir);
      const refs = await refsOfRuns(git);
      if (refs.length === 0) continue;
      for (const parent of unread.splice(0))
        for (const commit of await gitlinksSince(gitIn(parent), since)) pointedAt.add(commit);
      // `pawl accept` may have left HEAD there, for the user to commit the link.
      const inUse = await refsInHead(git);
      await remove(
        git,
        refs.filter(([ref, commit]) => !pointedAt.has(commit) && !inUse.has(ref)),
      );
    }
  }
}

async function refsInHead(git: Git): Promise<Set<string>> {
  const head = await git.maybe(['rev-parse', '--verify', '--quiet', 'HEAD']);
  const listed =
    head && (await git.text(['for-each-ref', '--format=%(refname)', `--merged=${head}`, 'refs/pawl']));
  return new Set(listed?.split('\n'));
}

/** The submodules' commits that commits since then point at, in any ref or reflog. */
async function gitlinksSince(git: Git, time: number): Promise<string[]> {
  // `--since` would stop at the first older commit, which may have newer ones behind it.
  const dated = await git.text(['rev-list', '--all', '--reflog', '--timestamp']);
  const input = [...dated.matchAll(/^(\d+) (\w+)$/gm)]
    .filter(([, seconds]) => Number(seconds) * 1000 >= time - CLOCK_SKEW_MS)
    .map(([, , commit]) => `${commit}\n`)
    .join('');
  const flags = ['--stdin', '--root', '-m', '-r', '--raw', '--no-abbrev'];
  const changes = await git.text(['diff-tree', ...flags], { input });
  return [...changes.matchAll(new RegExp(`^:\\d+ ${GITLINK} \\w+ (\\w+)`, 'gm'))].map(
    ([, commit = '']) => commit,
  );
}
