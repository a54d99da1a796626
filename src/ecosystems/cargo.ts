import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';

export const cargo: Ecosystem = {
  detect,
  programs: /^(cargo|rustc|rustfmt)$/,
  // Cargo fetches what it lacks, into a cache that every checkout shares.
  needsInstall: () => false,
};

function detect({ has, read }: Folder): Toolchain | undefined {
  if (!has('Cargo.toml')) return undefined;
  const test = /^\[workspace\]/m.test(read('Cargo.toml')) ? 'cargo test --workspace' : 'cargo test';
  return { test, setup: 'cargo fetch', tests: ['**/tests/**'], settings: ['**/Cargo.toml', '.cargo'] };
}
