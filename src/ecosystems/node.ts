import type { Ecosystem } from './ecosystem.ts';
import { nodeChecks } from './node-checks.ts';
import { detectNode, NODE_LINTERS, nodeMembers } from './node-commands.ts';
import { javascript } from './node-lines.ts';
import { followNode } from './node-scripts.ts';
import { jest } from './runners/jest.ts';
import { mocha } from './runners/mocha.ts';
import { nodeTest } from './runners/node-test.ts';
import { vitest } from './runners/vitest.ts';

export const node: Ecosystem = {
  detect: detectNode,
  members: nodeMembers,
  linters: NODE_LINTERS,
  runners: [nodeTest, vitest, jest, mocha],
  language: javascript,
  follow: followNode,
  checks: nodeChecks,
  programs:
    /^(node|npm|npx|pnpm|pnpx|yarn|bunx?|tsx|tsc|vitest|jest|mocha|ava|eslint|biome|prettier|oxlint|stylelint|knip|turbo|lerna|nx|vite|esbuild|rollup|webpack|tsup|tsdown|unbuild|rimraf|husky)$/,
  needsInstall: ({ calls, mayUse }) =>
    mayUse &&
    !calls.some(({ words }) => INSTALLS.test(words.filter((word) => !word.startsWith('-')).join(' '))),
};

const INSTALLS = /^((npm|pnpm|yarn|bun) (ci|i|install|it|cit|install-test|install-ci-test)|yarn)$/;
