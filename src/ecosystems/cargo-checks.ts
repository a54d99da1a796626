/** Which files of a Rust project are checks. Its unit tests are inside its source files. */
import { posix } from 'node:path';
import type { Checks, Mixed } from './ecosystem.ts';
import { documentOf, numbered, type Part, restoreParts, withNewMembers } from './mixed.ts';
import { bracePairs, quoted, SLASH_COMMENTS, viewsOf } from './source.ts';

export const RUST_TOKENS = new RegExp(
  String.raw`${SLASH_COMMENTS}|(?<string>\br(?<hashes>#{0,8})"[\s\S]*?(?:"\k<hashes>|$)|${quoted('"', true)}|'(?:[^'\\]|\\[^']{0,9}'?)')`,
  'g',
);

const RUNNERS = /\bcargo (\S+ )?(t|test|nextest|llvm-cov|tarpaulin)\b/;
const ITEM =
  /((?:#\[[^\]]{0,300}\]\s{0,200}){0,8})\b(?:pub(?:\(\w+\))? )?(?:async )?((?:mod|fn) \w+)[^{;]{0,500}[{;]/g;

/** The modules and functions, but for those inside a test module. */
function itemsOf(text: string): (Part & { isTest: boolean })[] {
  const { bare } = viewsOf(text, RUST_TOKENS);
  const pairs = bracePairs(bare);
  let testsEnd = 0;
  const items = [...bare.matchAll(ITEM)].flatMap(
    ({ 0: head, 1: attributes = '', 2: key = '', index: start }) => {
      if (start < testsEnd) return [];
      const end = pairs.get(start + head.length - 1) ?? start + head.length;
      const isTest = /#\[(cfg\((all\()?test\b|(\w+::)?test\b)/.test(attributes);
      if (isTest) testsEnd = end;
      return { key, start, end, isTest };
    },
  );
  return numbered(items);
}

/** A function that is compiled only for tests, and is no test, stands in for the real one. */
export function testsIn(text: string): Part[] {
  return itemsOf(text).filter(
    ({ isTest, key, start }) =>
      isTest &&
      (key.startsWith('mod') ||
        /\[(\w+::)?test\b/.test(text.slice(start, start + 300).split('fn ')[0] ?? '')),
  );
}

/** Each doc comment with an example, known by the item below it. */
function examplesOf(text: string): [string, Part[]] {
  const found = [...text.matchAll(/(?:^[ \t]*\/\/[/!].*\n)+(?=(?:[ \t]*#.*\n){0,8}([^({\n]*))/gm)];
  return [
    text,
    numbered(found.map(({ 0: all, 1: key = '', index }) => ({ key, start: index, end: index + all.length }))),
  ];
}

const source: Mixed = {
  files: /\.rs$/,
  role: 'test',
  readBy: RUNNERS,
  layBack(was, now) {
    // A file that is gone cannot be compiled again. Its tests are missed by name.
    if (now === '') return { text: now };
    const text = restoreParts([was, testsIn(was)], [now, itemsOf(now)], { gone: 'append', added: 'keep' });
    const code = (part: string) => /```[\s\S]*```/.exec(part)?.[0];
    const current = new Map(
      examplesOf(text)[1].map(({ key, start, end }) => [key, code(text.slice(start, end))]),
    );
    const edited = examplesOf(was)[1].filter(({ key, start, end }) => {
      const example = code(was.slice(start, end));
      return example !== undefined && example !== current.get(key);
    });
    return { text: restoreParts([was, edited], examplesOf(text), { gone: 'leave', added: 'keep' }) };
  },
};

type Target = { name?: string; path?: string };

const manifest = documentOf('toml', /(^|\/)Cargo\.toml$/, (documents, { path, base, relock }) => {
  if (relock) documents.restore([/^/]);
  documents.restore([/^(lints|profile)$/]);
  documents.restore(['workspace', /^(lints|default-members|exclude)$/]);
  documents.restore(['package', 'autotests']);
  documents.restore(['lib', /^(test|doctest|harness)$/]);
  const targets = (list: unknown): Target[] => (Array.isArray(list) ? list : []);
  documents.restore(['test'], (was, now) => {
    const isNew = ({ name, path: file }: Target) =>
      !targets(was).some((old) => old.name === name) &&
      ![`tests/${name}.rs`, `tests/${name}`, file ?? []]
        .flat()
        .some((each) => base.kind(posix.join(posix.dirname(path), each)));
    const all = [...targets(was), ...targets(now).filter(isNew)];
    return all.length > 0 ? all : undefined;
  });
  documents.restore(['bin'], (was, now) =>
    Array.isArray(now)
      ? now.map((target) => {
          const old = targets(was).find(({ name }) => name === target.name);
          return target.test === false || target.harness === false
            ? (old ?? { ...target, test: true, harness: true })
            : target;
        })
      : now,
  );
  return { unlocks: documents.restore(['workspace', 'members'], withNewMembers) };
});

export const cargoChecks: Checks = {
  runners: RUNNERS,
  tests: /(^|\/)tests\.rs$|_tests\.rs$/,
  settings: [
    [/(^|\/)(\.cargo\/config(\.toml)?|rust-toolchain(\.toml)?|\.config\/nextest\.toml)$/],
    [/(^|\/)\.?(clippy|rustfmt|deny|tarpaulin)\.toml$/, /\b(clippy|fmt|rustfmt|deny|tarpaulin)\b/],
  ],
  manifest: manifest.files,
  locks: /(^|\/)Cargo\.lock$/,
  mixed: [manifest, source],
};
