/** Runs the user's signing program so that it can neither ask a question nor keep a run waiting. */
import { existsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { inTemporaryFolder } from '../files.ts';
import { type ExecResult, quote } from '../supervisor.ts';
import type { Git } from './git.ts';

/** Read before any agent has run, so that none can choose the program. */
export interface Signing {
  format: string;
  program: string;
  /** Without one, the program goes by the committer's address, or by `keyCommand`. */
  key?: string;
  keyCommand?: string;
}

const PROGRAMS: Record<string, string> = { openpgp: 'gpg', x509: 'gpgsm', ssh: 'ssh-keygen' };
/** For what cannot be told not to ask, such as a key that waits for a touch. */
const PATIENCE_MS = 10_000;

/** Undefined unless git signs the user's own commits. */
export async function signingOf(git: Git): Promise<Signing | undefined> {
  // Pawl's own commands turn it off, and theirs is the last value.
  const switches = await git.maybe(['config', '--type=bool', '--get-all', 'commit.gpgSign']);
  if (switches?.split('\n').at(-2) !== 'true') return undefined;
  const last = async (names: string, ...flags: string[]) =>
    (await git.maybe(['config', ...flags, '--get-regexp', `^${names}$`]))
      ?.split('\n')
      .at(-1)
      ?.replace(/^\S+ ?/, '') || undefined;
  const format = (await last('gpg.format')) ?? 'openpgp';
  const [program, key, keyCommand] = await Promise.all([
    last(format === 'openpgp' ? 'gpg(.openpgp)?.program' : `gpg.${format}.program`, '--type=path'),
    last('user.signingkey'),
    last('gpg.ssh.defaultkeycommand'),
  ]);
  // Commits are made in another folder.
  const rooted = (path: string) => (existsSync(resolve(git.cwd, path)) ? resolve(git.cwd, path) : path);
  return {
    format,
    program: program?.includes('/') ? rooted(program) : (program ?? PROGRAMS[format] ?? format),
    key: key && format === 'ssh' ? rooted(key) : key,
    keyCommand,
  };
}

/** `git commit-tree` with these arguments, and a signature. */
export function commitSigned(git: Git, args: string[], signing: Signing): Promise<ExecResult> {
  const { format, program, key = '', keyCommand = '' } = signing;
  const commitWith = (program: string) => {
    const settings = [`gpg.format=${format}`, `gpg.${format}.program=${program}`];
    if (keyCommand) settings.push(`gpg.ssh.defaultKeyCommand=${keyCommand}`);
    return git
      .with({ SSH_ASKPASS: 'false', SSH_ASKPASS_REQUIRE: 'force' })
      .attempt([...settings.flatMap((each) => ['-c', each]), 'commit-tree', `-S${key}`, ...args], {
        timeoutMs: PATIENCE_MS,
      });
  };
  if (!/^gpg(2|sm)?$/.test(basename(program))) return commitWith(program);
  // Only a flag keeps GnuPG from opening a pinentry, and git passes on none.
  return inTemporaryFolder(join(tmpdir(), 'pawl-sign-'), (dir) => {
    const script = `#!/bin/sh\nexec ${quote(program)} --batch --no-tty --pinentry-mode loopback "$@"\n`;
    writeFileSync(join(dir, 'gpg'), script, { mode: 0o700 });
    return commitWith(join(dir, 'gpg'));
  });
}
