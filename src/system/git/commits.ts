/** Making a commit as the user, and signed as theirs are. */
import { oneLine } from '../../protocol/text.ts';
import type { Git } from './git.ts';
import { commitSigned, type Signing } from './signing.ts';

export interface Identity {
  name: string;
  email: string;
  /** Set for a run that delivers, if the user's git signs and could do so without asking. */
  signing?: Signing;
}

type Parents = string | string[] | undefined;

/** The message is the signing program's. */
export class SigningFailed extends Error {
  override readonly name = 'SigningFailed';
}

/** The user's name and address, or Pawl's where git has none. */
export async function identityOf(git: Git): Promise<Identity> {
  const ident = await git.maybe(['-c', 'user.useConfigOnly=true', 'var', 'GIT_AUTHOR_IDENT']);
  const [, name, email] = /^(.+) <(.*)> /.exec(ident ?? '') ?? [];
  return name && email ? { name, email } : { name: 'Pawl', email: 'pawl@localhost' };
}

/** For a commit that is never delivered. */
export function unsigned({ name, email }: Identity): Identity {
  return { name, email };
}

/** Work must be stored, so the commit is unsigned if signing fails. {@link signHistory} makes up for that. */
export function commitTree(
  git: Git,
  tree: string,
  parents: Parents,
  message: string,
  by: Identity,
): Promise<string> {
  return commitStrictly(git, tree, parents, message, by).catch((error) => {
    if (!(error instanceof SigningFailed)) throw error;
    return commitStrictly(git, tree, parents, message, unsigned(by));
  });
}

/** Throws {@link SigningFailed} if `by` signs, and cannot now. */
export async function commitStrictly(
  git: Git,
  tree: string,
  parents: Parents,
  message: string,
  by: Identity,
): Promise<string> {
  const asUser = git.with({
    GIT_AUTHOR_NAME: by.name,
    GIT_AUTHOR_EMAIL: by.email,
    GIT_COMMITTER_NAME: by.name,
    GIT_COMMITTER_EMAIL: by.email,
  });
  const args = [tree, ...[parents ?? []].flat().flatMap((parent) => ['-p', parent]), '-m', message];
  if (!by.signing) return asUser.text(['commit-tree', ...args]);
  const { code, stdout, stderr } = await commitSigned(asUser, args, by.signing);
  if (code !== 0) throw new SigningFailed(oneLine(stderr.replace(/^\[GNUPG:\].*/gm, ''), 300));
  return stdout.toString().trim();
}

/** Why `by` cannot sign now, if it cannot. */
export async function signingProblem(git: Git, by: Identity): Promise<string | undefined> {
  const tree = await git.text(['mktree'], { input: '' });
  try {
    await commitStrictly(git, tree, undefined, 'Whether Pawl can sign', by);
    return undefined;
  } catch (error) {
    if (error instanceof SigningFailed) return error.message;
    throw error;
  }
}

/**
 * `tip`, if each commit since `known` is signed. Otherwise a signed copy, with the same trees, messages
 * and authors' dates. What a remote has already is never copied. Throws {@link SigningFailed}.
 */
export async function signHistory(
  git: Git,
  known: string | string[],
  tip: string,
  by: Identity,
): Promise<string> {
  const range = ['--reverse', '--topo-order', tip, '--not', ...[known].flat(), '--remotes'];
  const copies = new Map<string, string>();
  for (const entry of await git.fields(['rev-list', '--header', ...range, '--'])) {
    const [commit = '', ...headers] = entry.slice(0, entry.indexOf('\n\n')).split('\n');
    const all = (name: string) =>
      headers.flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
    const isSigned = headers.some((line) => line.startsWith('gpgsig'));
    if (isSigned && !all('parent').some((parent) => copies.has(parent))) continue;
    const whole = await git.text(['cat-file', 'commit', commit]);
    const dated = git.with({ GIT_AUTHOR_DATE: all('author').join().replace(/.*> /, '@') });
    const parents = all('parent').map((parent) => copies.get(parent) ?? parent);
    copies.set(
      commit,
      await commitStrictly(dated, all('tree').join(), parents, whole.slice(whole.indexOf('\n\n') + 2), by),
    );
  }
  return copies.get(tip) ?? tip;
}
