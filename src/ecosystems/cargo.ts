import { cargoChecks, RUST_TOKENS, testsIn } from './cargo-checks.ts';
import type { Ecosystem, Language, Project } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { rules, WHY } from './rules.ts';
import { cargoTest } from './runners/cargo-test.ts';

const rust: Language = {
  files: /\.rs$/,
  tokens: RUST_TOKENS,
  test: /\bfn (\w+)\(\)/,
  testParts: testsIn,
  rules: [
    ...rules({ kind: 'switched-off', why: WHY.lint }, [
      { match: /#!?\[(cfg_attr\(.{0,80})?(allow|expect)\(/, tool: /\bclippy\b|-D ?warnings|--deny/ },
      { match: /#!?\[rustfmt::skip/, tool: /\b(cargo fmt|rustfmt)\b/ },
      {
        match: /\bcoverage\(off\)|\btarpaulin_include\b/,
        tool: /\b(llvm-cov|tarpaulin|grcov)\b/,
        why: WHY.coverage,
      },
      {
        match: /#\[(cfg_attr\(.{0,80})?(ignore|should_panic)\b|#\[cfg\((?!test\))/,
        of: 'old test',
        marks: 'below',
        why: WHY.skip,
      },
      { match: /#!?\[cfg\((any\(\)|false|FALSE)\)/, why: 'leaves code out of the build' },
    ]),
    ...rules({ kind: 'test-machinery', of: 'source', why: WHY.detects }, [
      {
        match:
          /\bcfg!\((not\()?test\)|#\[cfg\(not\(test\)\)|#\[cfg\(test\)\]\s{1,40}(return|let|if|\{)|\bthread::current\(\)\s{0,40}\.name\(\).{0,80}test|"RUST_TEST_/,
      },
      { match: /\bmacro_rules! (debug_)?(assert(_eq|_ne)?|panic)\b/, why: WHY.patches },
      {
        match: /\bexit\(0\)/,
        why: WHY.exits,
        holds: (_, { path }) => !/(^|\/)(main\.rs$|bin\/|build\.rs$|cli)/.test(path),
      },
      { match: /\bfn eq\([^{]{0,120}\{\s{0,40}(return )?true\b/, why: WHY.equal },
    ]),
  ],
};

export const cargo: Ecosystem = {
  detect,
  linters: /^cargo (\+\S+ )?(clippy|check|fmt .*--check)( |$)/,
  runners: [cargoTest],
  language: rust,
  checks: cargoChecks,
  programs: /^(cargo|rustc|rustfmt)$/,
  // Cargo fetches what it lacks, into a cache that every checkout shares.
  needsInstall: () => false,
};

/** Cargo finds a member's workspace by itself. */
function detect({ has, read }: Folder): Project | undefined {
  if (!has('Cargo.toml')) return undefined;
  const scope = /^\s*\[workspace[\].]/m.test(read('Cargo.toml')) ? ' --workspace' : '';
  // Otherwise one red test keeps those of every later target from running.
  return { test: `cargo test${scope} --no-fail-fast`, setup: 'cargo fetch', tests: ['**/tests/**'] };
}
