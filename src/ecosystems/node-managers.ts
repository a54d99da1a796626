/** How npm, pnpm, Yarn and Bun each say the same things. */

import { shellWord } from '../protocol/text.ts';
import type { Folder } from './folder.ts';
import { inTurn, pathTo, runIn, type Workspace } from './workspaces.ts';

/** But for `install`, which is for the workspace's root, its commands are for the folder that it was asked about. */
export interface Manager {
  name: string;
  locked: boolean;
  install: string;
  test: string;
  /** To be followed by options for the test script. */
  testWith: string;
  /** Runs the test scripts of these members. */
  testIn(members: Folder[]): string;
  /** To be followed by an installed package's program. */
  exec: string;
  outdated?: string;
  upgrade: string;
}

const LOCKS = {
  pnpm: ['pnpm-lock.yaml'],
  yarn: ['yarn.lock'],
  bun: ['bun.lock', 'bun.lockb'],
  npm: ['package-lock.json', 'npm-shrinkwrap.json'],
};

/** `npm outdated` exits 1 both when it has a list and when it fails. */
const NPM_OUTDATED = `list=$(npm outdated --parseable) || test -n "$list" && echo "$list" | cut -f4 -d":" | sed 's/@[^@]*$//' | sort -u`;
/** pnpm prints its warnings among the JSON, and lists a deprecated package even at its latest version. */
const PNPM_NAMES = `sed -n '/^{/,$p' | node -p 'Object.entries(JSON.parse(fs.readFileSync(0))).filter(([, is]) => is.current !== is.latest).map(([name]) => name).join("\\n")'`;
/** Yarn 1 too exits 1 with a list, which is its one line of the type `table`. */
const YARN_1_OUTDATED = `list=$(yarn outdated --json) || list=$(printf '%s\\n' "$list" | grep '^{"type":"table"' | node -p 'JSON.parse(fs.readFileSync(0)).data.body.filter((row) => row[3] !== "exotic").map((row) => row[0]).join("\\n")') && echo "$list" | sed '/^{/d' | sort -u`;
const IF_DEV = `node -p 'require("./package.json").devDependencies?.[process.env.PAWL_ITEM] ? "--dev" : ""'`;
/** Later Yarns have no `outdated`. */
const yarnOutdated = (scope: string) =>
  `all=$(yarn info${scope} --name-only --json) && list=$(for each in $(echo "$all" | tr -d '"' | grep @npm:); do latest=$(yarn npm info "\${each%@npm:*}" --fields version --json) || exit; echo "$latest" | grep -qF "\\"\${each##*@npm:}\\"" || echo "\${each%@npm:*}"; done) && echo "$list" | sort -u`;

/** The one that `packageManager` declares, or whose lock file is there: of several, one that is installed. */
export function managerOf(folder: Folder, workspace: Workspace | undefined, declared: string): Manager {
  const { has, read, isInstalled, path } = workspace?.root ?? folder;
  const all = ['pnpm', 'yarn', 'bun', 'npm'] as const;
  const withLock = all.filter((each) => has(...LOCKS[each]));
  const name =
    all.find((each) => declared.startsWith(`${each}@`)) ??
    withLock.find(isInstalled) ??
    withLock[0] ??
    (has('pnpm-workspace.yaml') ? 'pnpm' : 'npm');
  const locked = withLock.includes(name);
  const members = path === folder.path ? (workspace?.members ?? []) : [];
  const each = (option: string, folders: Folder[]) =>
    folders.map((member) => `${option}${shellWord(pathTo(folder, member))}`).join(' ');
  /** For a manager that would add the package wherever it is asked, and not where it is used. */
  const whereUsed = (add: string, among = [folder, ...members]) =>
    among.length === 1
      ? add
      : `for dir in ${each('', among)}; do if grep -q "\\"$PAWL_ITEM\\": *\\"[~^<>=*0-9]" "$dir/package.json"; then (cd "$dir" && ${add}) || exit; fi; done`;
  const test = `${name === 'bun' ? 'bun run' : name} test`;
  const usual = {
    name,
    locked,
    install: `${name} install${locked ? ' --frozen-lockfile' : ''}`,
    test,
    testWith: test,
    testIn: (folders: Folder[]) => inTurn(...folders.map((member) => runIn(folder, member, test))),
  };
  switch (name) {
    case 'npm': {
      const install = `npm install${locked ? '' : ' --no-package-lock'}`;
      return {
        ...usual,
        install: locked ? 'npm ci' : install,
        testWith: 'npm test --',
        testIn: (folders) => `npm test ${each('-w ', folders)}`,
        exec: 'npx',
        outdated: NPM_OUTDATED,
        upgrade: whereUsed(`${install} "$PAWL_ITEM@latest"`),
      };
    }
    case 'pnpm': {
      const scope = members.length > 0 ? ' --recursive --include-workspace-root' : '';
      return {
        ...usual,
        testWith: 'pnpm run test',
        testIn: (folders) => `pnpm --no-bail ${each('--filter ', folders)} run test`,
        exec: 'pnpm exec',
        outdated: `pnpm outdated${scope} --format json | ${PNPM_NAMES}`,
        upgrade: `pnpm update${scope} --latest "$PAWL_ITEM"`,
      };
    }
    case 'yarn': {
      const isFirst = declared.startsWith('yarn@')
        ? declared.startsWith('yarn@1.')
        : !has('.yarnrc.yml') && !/^__metadata:/m.test(read('yarn.lock'));
      if (isFirst) {
        // Its list covers the whole workspace from any folder, and its `upgrade` leaves a member's manifest as it is.
        const upgrade = workspace
          ? whereUsed(`yarn add -W $(${IF_DEV}) "$PAWL_ITEM@latest"`, [workspace.root, ...workspace.members])
          : 'yarn upgrade --latest "$PAWL_ITEM"';
        return { ...usual, exec: 'yarn run', outdated: YARN_1_OUTDATED, upgrade };
      }
      return {
        ...usual,
        install: `yarn install${locked ? ' --immutable' : ''}`,
        exec: 'yarn run',
        outdated: yarnOutdated(members.length > 0 ? ' --all' : ''),
        upgrade: 'yarn up "$PAWL_ITEM"',
      };
    }
    case 'bun':
      return { ...usual, exec: 'npx', upgrade: whereUsed('bun add "$PAWL_ITEM@latest"') };
  }
}
