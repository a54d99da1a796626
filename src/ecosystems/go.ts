import type { Ecosystem, Language, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { partsOf } from './mixed.ts';
import { rules, WHY } from './rules.ts';
import { goTest } from './runners/go-test.ts';
import { quoted, SLASH_COMMENTS } from './source.ts';

const language: Language = {
  files: /\.go$/,
  tokens: new RegExp(`${SLASH_COMMENTS}|(?<string>${quoted('"')}|${quoted("'")}|\`[^\`]*\`?)`, 'g'),
  test: /^func ((?:Test|Example|Fuzz)\w*)\(/,
  rules: [
    ...rules({ kind: 'switched-off', within: 'comment', why: WHY.lint }, [
      {
        match: /\bnolint\b|\blint:(file-)?ignore|#nosec\b|\brevive:disable/,
        tool: /\b(golangci-lint|staticcheck|gosec|revive)\b/,
      },
      {
        match: /\/\/(go:build| \+build) /,
        of: 'old test',
        why: 'leaves tests out of the build',
        atBase: true,
      },
      {
        match: /\/\/(go:build| \+build) (ignore|never)\b/,
        of: 'loaded',
        why: 'leaves code out of the build',
      },
      { match: /\b\w+\.Skip(f|Now)?\(/, within: undefined, of: 'old test', marks: 'around', why: WHY.skip },
    ]),
    ...rules({ kind: 'test-machinery', of: 'source', why: WHY.detects }, [
      {
        match: /(?<=^(import|\t)[\w. ]{0,40})"(testing|github\.com\/stretchr\/testify[\w/]*)"/,
        why: WHY.imports,
        atBase: true,
        holds: (_, { code }) => !/\btesting\.(T|TB|B)\b/.test(code),
      },
      {
        match:
          /\btesting\.Testing\(|\bflag\.(Lookup|Set)\("test\.|\bos\.Args\b.{0,60}"[^"\n]{0,20}[.-]test\b/,
      },
      {
        match: /\b(os|syscall)\.Exit\(0\)/,
        why: WHY.exits,
        holds: (_, { code }) =>
          !/^package main\b/m.test(code) || /^func init\(\) \{(\n\t.*){0,5}?\s*os\.Exit\(0\)/m.test(code),
      },
      {
        match: /^func TestMain\(/,
        of: 'test',
        why: WHY.exitCode,
        holds: (_, { code }) => !/\.Run\(\)|VerifyTestMain|\(m[,)]/.test(code) || /\bExit\(0\)/.test(code),
      },
      { match: /\bflag\.Set\("test\.(run|skip)/, of: 'test', why: WHY.only },
      { match: /\) Equal\([^{]{0,80}\{\s{0,40}return true\b/, why: WHY.equal },
    ]),
  ],
};

export const go: Ecosystem = {
  detect,
  runners: [goTest],
  language,
  checks: {
    runners: /\b(go test|gotestsum)\b/,
    tests: /_test\.go$/,
    settings: [
      [/(^|\/)(go\.(work|env)$|vendor\/(github\.com\/(stretchr|onsi|google\/go-cmp)|gotest\.tools)\/)/],
      [/(^|\/)(\.golangci\.\w+|staticcheck\.conf)$/, /\b(golangci-lint|staticcheck)\b/],
    ],
    manifest: /(^|\/)go\.mod$/,
    mixed: [
      partsOf(
        /(^|\/)go\.mod$/,
        /^(?:replace |\t)\S*(?:testify|onsi|go-cmp|gotest\.tools).*=>.*|^ignore (?:\([^)]*\)|.*)/gm,
      ),
    ],
    // A new module takes its folder out of `./...`.
    shadows: (path, base) =>
      path.endsWith('/go.mod') && base.kind(path.slice(0, -'/go.mod'.length)) !== undefined,
  },
  programs: /^(go|gofmt|gotestsum|golangci-lint|staticcheck)$/,
  // Go fetches what it lacks, into a cache that every checkout shares.
  needsInstall: () => false,
};

function detect({ has }: Folder): Toolchain | undefined {
  if (!has('go.mod')) return undefined;
  return {
    // Without -count, a repeat is answered from the cache.
    test: 'go test -count=1 ./...',
    setup: 'go mod download',
    tests: ['**/*_test.go', '**/testdata/**'],
    coverage: `go test -coverprofile=cover.out ./... && go tool cover -func=cover.out | awk 'END { print $NF + 0 }'`,
    outdated: `go list -m -u -f '{{if and .Update (not .Indirect)}}{{.Path}}{{end}}' all`,
    upgrade: 'go get "$PAWL_ITEM@latest" && go mod tidy',
  };
}
