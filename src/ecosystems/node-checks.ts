/** Which files of a Node project are checks. */
import { posix } from 'node:path';
import { programOf } from './calls.ts';
import type { Checks, MixedContext } from './ecosystem.ts';
import { type Documents, documentOf, withNewMembers } from './mixed.ts';

export const ESLINT =
  /\b(eslint|xo|standard|oxlint|(next|ng|expo|vue-cli-service) lint|(next|react-scripts) build)\b/;
export const TYPES =
  /\b(tsc|tsgo|tsd|ts-node|ts-jest|svelte-check|(astro|deno) check|(next|ng|nest) build|deno test|dts)\b|--typecheck|typecheck: \{/;
export const COVERAGE = /\b(c8|nyc|coverageThreshold)\b|thresholds:|--(\S{0,30}-)?coverage/;

const TOOLS = String.raw`(vitest|vite|jest|jest-[\w-]+|babel-jest|ts-jest|mocha|ava|tap|tape|uvu|jasmine|chai|expect|should|sinon|c8|nyc|eslint|eslint-(config|plugin)-[\w-]+|typescript|typescript-eslint|tsx|ts-node|prettier|oxlint|xo|standard|stylelint|node|npm|@(vitest|jest|biomejs|eslint|typescript-eslint|playwright|testing-library)/[\w-]+)`;
/** Also as the key of an override, such as `a>vitest@4` or `**\/jest`. */
const TOOL = new RegExp(`(^|[>/])${TOOLS}(@[^/>]*)?$`);
const DEPENDENCIES =
  /^((dev|peer|optional)?[dD]ependencies(Meta)?|overrides|resolutions|pnpm|catalogs?|patchedDependencies)$/;
const SETTINGS_KEYS =
  /^(jest|mocha|ava|tap|c8|nyc|eslintConfig|eslintIgnore|prettier|babel|xo|standard|stylelint|tsd|wireit|nx|config)$/;

/** A version or a range names the registry's own package. All else may be any code. */
function isSwap(value: unknown): boolean {
  return typeof value === 'string' && /[:/]|^\.|\.tgz$/.test(value) && !value.startsWith('catalog:');
}

/** Lays back each tool that is now another package, at any depth of a table of dependencies or overrides. */
function unswapped(was: unknown, now: unknown, key: string): unknown {
  if (typeof now !== 'object' || now === null || Array.isArray(now))
    return TOOL.test(key) && isSwap(now) ? was : now;
  const entries = Object.entries(now).map(([name, value]) => [
    name,
    unswapped((was as Record<string, unknown> | undefined)?.[name], value, name === '.' ? key : name),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function dependencies(documents: Documents, { relock }: MixedContext, members: string[]): boolean {
  if (relock) return [documents.restore([DEPENDENCIES]), documents.restore(members)].includes(true);
  return [documents.restore([DEPENDENCIES], unswapped), documents.restore(members, withNewMembers)].includes(
    true,
  );
}

const manifest = documentOf('json', /(^|\/)package\.json$/, (documents, context) => {
  const { reach, path } = context;
  const scripts = [...(reach.entries.get(path) ?? [])].map((name) => documents.restore(['scripts', name]));
  // A package's own program comes before the one on PATH.
  documents.restore(['bin', /^/], (was, now, name) =>
    was === undefined && reach.calls.some((call) => programOf(call) === name) && TOOL.test(name)
      ? undefined
      : now,
  );
  documents.restore([SETTINGS_KEYS]);
  const members = Array.isArray(documents.now.workspaces ?? documents.was.workspaces) ? [] : ['packages'];
  const unlocks = dependencies(documents, context, ['workspaces', ...members]);
  return { unlocks, role: scripts.includes(true) ? 'script' : 'settings' };
});

const pnpmWorkspace = documentOf('yaml', /(^|\/)pnpm-workspace\.yaml$/, (documents, context) => {
  documents.restore([
    /script|shell|^nodeOptions$|pnpmfile|^bail$|^filter|^includeWorkspaceRoot$|^configDependencies$/i,
  ]);
  return { unlocks: dependencies(documents, context, ['packages']) };
});

/** npm installs what the lock says, whatever the manifest asks for. */
const npmLock = documentOf('json', /(^|\/)(package-lock|npm-shrinkwrap)\.json$/, (documents) => ({
  unlocks: documents.restore(['packages', new RegExp(`node_modules/${TOOLS}$`)], (was, now, key) => {
    const { resolved } = (now ?? {}) as { resolved?: unknown };
    const name = key.slice(key.lastIndexOf('node_modules/') + 'node_modules/'.length);
    const same = resolved === (was as { resolved?: unknown } | undefined)?.resolved;
    return same || typeof resolved !== 'string' || resolved.includes(`/${name}/-/`) ? now : was;
  }),
}));

export const nodeChecks: Checks = {
  runners: /\b(vitest|jest|mocha|ava|bun test|node .{0,300}--test|tsx .{0,300}--test)\b/,
  settings: [
    [
      /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.[cm]js|bunfig\.toml|\.?node\.config\.json|\.env\.test[\w.]*)$/,
    ],
    [/(^|\/)(node_modules|\.yarn\/(releases|plugins))(\/|$)/],
    [new RegExp(`(^|/)patches/${TOOLS}[@+][^/]*$`)],
    [/(^|\/)([jt]sconfig([.-][\w.-]+)?\.json|\.babelrc[\w.]*|babel\.config\.\w+|\.swcrc)$/],
    [/(^|\/)(vite(st)?\.([\w-]+\.)?(config|workspace|projects|setup)[\w.-]*)$/, /\bvitest\b/],
    [/(^|\/)(jest[.-]([\w-]+\.)?(config|setup|preset)[\w.-]*$|__mocks__\/)/, /\bjest\b/],
    [/(^|\/)(\.mocharc[\w.]*|mocha\.opts)$/, /\bmocha\b/],
    [
      /(^|\/)((ava|playwright|cypress|karma|wdio)\.conf(ig)?\.\w+|\.taprc|jasmine\.json)$/,
      /\b(ava|playwright|cypress|karma|wdio|tap|jasmine)\b/,
    ],
    [/(^|\/)(\.(c8|nyc)rc[\w.]*|(c8|nyc)\.config\.\w+)$/, COVERAGE],
    [
      /(^|\/)(\.eslint(rc[\w.]*|ignore)|(eslint|xo)\.config\.\w+|eslint-suppressions\.json|\.oxlintrc\.json)$/,
      ESLINT,
    ],
    [/(^|\/)(\.?biome\.jsonc?|\.editorconfig|\.gitignore|\.ignore)$/, /\b(biome|prettier|oxlint)\b/],
    [
      /(^|\/)(\.(prettier|stylelint)(rc[\w.]*|ignore)|(prettier|stylelint)\.config\.\w+)$/,
      /\b(prettier|stylelint)\b/,
    ],
    [
      /(^|\/)(\.?knip\.(jsonc?|(config\.)?[jt]s)|\.dependency-cruiser[\w.-]*|\.size-limit\.\w+)$/,
      /\b(knip|depcruise|size-limit)\b/,
    ],
    [/(^|\/)(turbo|nx|lerna|project)\.jsonc?$/, /\b(turbo|nx|lerna)\b/],
  ],
  // Scripts are looked for in the nearest manifest.
  shadows: (path, _, { folders, entries }) =>
    manifest.files.test(path) && folders.has(posix.dirname(path)) && !entries.has(path),
  manifest: manifest.files,
  locks: /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lockb?)$/,
  mixed: [manifest, pnpmWorkspace, npmLock],
};
