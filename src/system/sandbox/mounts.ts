/** Turns rules about paths into bubblewrap's arguments. Whatever no rule covers is read-only. */
import { realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';

export interface Rule {
  path: string;
  /** `scratch` is an empty folder that lasts for one command. */
  access: 'write' | 'read' | 'hide' | 'scratch';
  /** For `read`: a file to show in its place. */
  instead?: string;
}

type Mount = Rule & { isFolder: boolean };

/** The rule for the deepest path holds, and of two for one path the later. A path that is missing needs none. */
export function mountArguments(rules: Rule[]): string[] {
  const mounts = new Map<string, Mount>();
  for (const rule of rules) {
    const stats = unlessThrown(() => statSync(rule.path, { throwIfNoEntry: false }));
    const path = stats && realpathSync.native(rule.path);
    if (path) mounts.set(path, { ...rule, path, isFolder: stats.isDirectory() });
  }
  const root = mounts.get('/')?.access === 'write' ? 'write' : 'read';
  const made = new Map<string, Rule['access']>([['/', root]]);
  const args = [root === 'write' ? '--bind' : '--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'];
  const last: string[] = [];
  for (const mount of [...mounts.values()].sort((a, b) => a.path.length - b.path.length)) {
    const { path, access, instead, isFolder } = mount;
    if (path === '/') continue;
    const way: string[] = [];
    let above = dirname(path);
    for (; !made.has(above); above = dirname(above)) way.unshift(above);
    const around = made.get(above);
    const isDevice = path.startsWith('/dev/');
    if (around === access && access !== 'write' && !instead && !isDevice) continue;
    // A folder that can be renamed takes what is mounted in it along. One that is itself a mount cannot be.
    for (const folder of around === 'write' && access !== 'write' ? way : []) {
      args.push('--bind', folder, folder);
      made.set(folder, 'write');
    }
    made.set(path, access);
    if (access === 'write') args.push(isDevice ? '--dev-bind' : '--bind-try', path, path);
    else if (access === 'read') args.push('--ro-bind-try', instead ?? path, path);
    else if (!isFolder) args.push('--ro-bind', '/dev/null', path);
    else args.push('--tmpfs', path);
    // Otherwise a write to it would seem to succeed.
    if (access === 'hide' && isFolder) last.push('--remount-ro', path);
  }
  return [...args, ...last];
}
