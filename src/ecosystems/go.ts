import { shellWord } from '../protocol/text.ts';
import type { Ecosystem, Language, Project } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { partsOf } from './mixed.ts';
import { rules, WHY } from './rules.ts';
import { goTest } from './runners/go-test.ts';
import { quoted, SLASH_COMMENTS } from './source.ts';
import { packagesIn, pathTo, type Workspace } from './workspaces.ts';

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
  members,
  linters: /^(go vet|staticcheck|golangci-lint run)( |$)/,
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

function members(root: Folder): Folder[] {
  const uses = root
    .read('go.work')
    .replace(/\/\/.*/g, '')
    .matchAll(/^\s*use\s*(?:\(([^)]*)\)|(.*))/gm);
  const paths = [...uses].flatMap(([, block, line]) => (block ?? line)?.match(/"[^"]*"|\S+/g) ?? []);
  return packagesIn(
    root,
    paths.map((path) => path.replaceAll('"', '')),
    'go.mod',
  );
}

function detect(folder: Folder, workspace?: Workspace): Project | undefined {
  // `./...` ends at the edge of a module.
  const modules = [folder, ...(workspace?.root.path === folder.path ? workspace.members : [])].filter(
    ({ has }) => has('go.mod'),
  );
  if (modules.length === 0) return undefined;
  const each = (suffix: string) =>
    modules.map((module) => shellWord(pathTo(folder, module) + suffix)).join(' ');
  const packages = each('/...');
  const get = 'go get "$PAWL_ITEM@latest"';
  return {
    // Without -count, a repeat is answered from the cache.
    test: `go test -count=1 ${packages}`,
    setup: 'go mod download',
    tests: ['**/*_test.go', '**/testdata/**'],
    coverage: `go test -coverprofile=cover.out ${packages} && go tool cover -func=cover.out | awk 'END { print $NF + 0 }'`,
    ...(workspace
      ? {
          // In a workspace Go calls every module indirect, and `go mod tidy` looks for its members on the network.
          outdated: `list=$(go list -m -u -f '{{if .Update}}{{.Path}}{{end}}' all) && for name in $list; do if grep -qE "[[:space:]]$name v[^/]*$" ${each('/go.mod')}; then echo "$name"; fi; done`,
          upgrade: `for dir in ${each('')}; do if grep -qF "$PAWL_ITEM v" "$dir/go.mod"; then (cd "$dir" && ${get}) || exit; fi; done`,
        }
      : {
          outdated: `go list -m -u -f '{{if and .Update (not .Indirect)}}{{.Path}}{{end}}' all`,
          upgrade: `${get} && go mod tidy`,
        }),
  };
}
