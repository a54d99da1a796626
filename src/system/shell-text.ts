/** Text for the shells that start processes in the worker's place. */

/** A shell can set no other names, and refuses some of its own. */
export const SETTABLE = /^(?!(?:SHELLOPTS|BASHOPTS|BASH_\w+|E?UID|PPID|OPTIND|PWD)$)[A-Za-z_]\w*$/;

/** Between single quotes every character is text, except the quote itself. */
export function quote(text: string): string {
  if (text.includes('\0')) throw new Error('An argument or variable holds a NUL byte.');
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Sets the folder and the variables, leaving out those that a shell cannot set. */
export function enter(cwd: string, env: Record<string, string>): string {
  const variables = Object.entries(env).flatMap(([name, value]) =>
    SETTABLE.test(name) ? `${name}=${quote(value)}` : [],
  );
  return `cd ${quote(cwd)} || exit 127; export PWD ${variables.join(' ')}`;
}
