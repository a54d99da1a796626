import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';

export const go: Ecosystem = {
  detect,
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
