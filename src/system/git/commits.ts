/** Making a commit as the user. */
import type { Git } from './git.ts';

export interface Identity {
  name: string;
  email: string;
}

/** The user's name and address, or Pawl's where git has none. */
export async function identityOf(git: Git): Promise<Identity> {
  const ident = await git.maybe(['-c', 'user.useConfigOnly=true', 'var', 'GIT_AUTHOR_IDENT']);
  const [, name, email] = /^(.+) <(.*)> /.exec(ident ?? '') ?? [];
  return name && email ? { name, email } : { name: 'Pawl', email: 'pawl@localhost' };
}

export function commitTree(
  git: Git,
  tree: string,
  parents: string | string[] | undefined,
  message: string,
  by: Identity,
) {
  const identity = {
    GIT_AUTHOR_NAME: by.name,
    GIT_AUTHOR_EMAIL: by.email,
    GIT_COMMITTER_NAME: by.name,
    GIT_COMMITTER_EMAIL: by.email,
  };
  return git
    .with(identity)
    .text([
      'commit-tree',
      tree,
      ...[parents ?? []].flat().flatMap((parent) => ['-p', parent]),
      '-m',
      message,
    ]);
}
