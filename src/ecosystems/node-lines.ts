/** The lines of JavaScript and TypeScript that switch a check off, or reach into one. */
import type { Language } from './ecosystem.ts';
import { COVERAGE, ESLINT, TYPES } from './node-checks.ts';
import { isUnguarded, rules, WHY } from './rules.ts';
import { quoted, SLASH_COMMENTS } from './source.ts';

const REGEX = String.raw`\/(?<=(?:[=(,:!&|?;{[]|return) ?\/)(?:[^/\\\n[]|\\.|\[[^\]\n]{0,80}\]){1,300}\/`;
const IMPORT = String.raw`\b(?:from|import|require|getBuiltinModule) ?\(? ?["'\`]`;
const RUNNERS = String.raw`(?:node:test|vitest|@vitest\/\w+|@jest\/\w+|jest|mocha|chai|expect|ava|tap|tape|uvu|bun:test)(?:\/\w+)?["'\`]`;
const ASSERTS = String.raw`(?:\b(?:assert|expect|chai|Assertion|strict)|["'](?:node:)?assert(?:\/strict)?["']\)+)`;
const BUILT_INS = String.raw`\b(?:Object|JSON|Array|Number|String|Boolean|Math|Date|Reflect|Promise|RegExp|Error|Map|Set|Buffer|BigInt|Function)`;
const MEMBER = String.raw`(?:\.\w+|\[[^\]\n]{1,40}\])`;
const ASSIGN = ' ?=(?![=>])';
const DEFINE = String.raw`\b(?:Object|Reflect)\.(?:defineProperty|defineProperties|assign|set)\(\s{0,20}`;
const pattern = (source: string) => new RegExp(source, 'm');

export const javascript: Language = {
  files: /\.([cm]?[jt]sx?|vue|svelte)$/,
  shebang: /\b(node|bun|deno|tsx)\b/,
  tokens: new RegExp(
    `${SLASH_COMMENTS}|(?<string>${quoted('"')}|${quoted("'")}|${quoted('`', true)}|${REGEX})`,
    'g',
  ),
  test: /\b[xf]?(?:it|test|describe|suite|context)(?:\.\w+(?:\([^()\n]{0,200}\)(?=\())?){0,3}\(\s{0,40}(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)/,
  rules: [
    ...rules({ kind: 'switched-off', within: 'comment', why: WHY.lint }, [
      {
        match: /\b(eslint|oxlint)-disable\S*|(?<=\/\*\s{0,20})(eslint [\w@/"'-]+ ?:|globals? \w|exported \w)/,
        tool: ESLINT,
      },
      { match: /\bbiome-ignore\S*/, tool: /\bbiome\b/ },
      { match: /\bprettier-ignore/, tool: /\bprettier\b/ },
      { match: /\bdeno-(lint|fmt)-ignore/, tool: /\bdeno (lint|fmt)\b/ },
      { match: /@ts-(ignore|nocheck)/, tool: TYPES, why: WHY.types },
      { match: /@(type|param) \{(any|\*|\?)\}/, tool: TYPES, why: WHY.any, of: 'blamed' },
      {
        match: /\bas (any|never|unknown as)\b|(: |<)any\b/,
        within: undefined,
        tool: TYPES,
        why: WHY.any,
        of: 'blamed',
      },
      // In a test it asserts that the types refuse something.
      { match: /@ts-expect-error/, tool: TYPES, why: WHY.types, of: 'source' },
      {
        match: /\b(istanbul|[cv]8) ignore|node:coverage (ignore|disable)/,
        tool: COVERAGE,
        why: WHY.coverage,
      },
    ]),
    ...rules({ kind: 'switched-off', of: 'old test', why: WHY.skip }, [
      {
        match:
          /\b(it|test|describe|suite|context)(\.\w+)?(\.|\[["'])(skip|skipIf|runIf|todo|fails|failing|fixme)\b|\bx(it|test|describe)\(/,
        marks: 'below',
      },
      {
        match: /\b(skip|todo|fails|expectFailure): ?(?!false| )(?<=\b(it|test|describe|suite)\(.{1,200})/,
        marks: 'around',
      },
      { match: /\b(t|ctx|context|this)\.(skip|todo)\(/, marks: 'around' },
      {
        match: /\b(it|test|describe|suite|context)(\.\w+)?\.only\b|(?<![\w.])f(it|describe)\(/,
        why: WHY.only,
      },
      {
        match: /\b(it|test|describe|suite|context)\.only\b/,
        why: WHY.only,
        of: 'new test',
        tool: /\b(mocha|jasmine|playwright)\b/,
      },
    ]),
    ...rules({ kind: 'test-machinery', why: WHY.patches }, [
      {
        match: pattern(
          `(?<![\\w.])${ASSERTS}${MEMBER}{1,3}${ASSIGN}|require\\(${ASSERTS}${MEMBER}{1,3}${ASSIGN}|${DEFINE}(require\\()?${ASSERTS}`,
        ),
      },
      {
        match: pattern(
          `\\b(globalThis|global)(\\.|\\[["'])(expect|assert|it|test|describe)\\b(["']\\])?(${ASSIGN}|\\.)`,
        ),
        of: 'source',
      },
      {
        match:
          /\bexpect\.(extend|addEqualityTesters|addSnapshotSerializer)\(|\bsyncBuiltinESMExports\(|jest-matchers-object/,
        of: 'source',
        unless: pattern(IMPORT + RUNNERS),
      },
      {
        match: pattern(IMPORT + RUNNERS),
        of: 'source',
        why: WHY.imports,
        unless: /import\.meta\.vitest/,
        atBase: true,
      },
      {
        match: /["'`](node:)?assert(\/strict)?["'`]/,
        of: 'source',
        why: WHY.imports,
        holds: (_, { code }) => handsOnAssert(code),
      },
      {
        match: pattern(
          `(?<![\\w.])${BUILT_INS}${MEMBER}{1,2}${ASSIGN}|${DEFINE}${BUILT_INS}(\\.prototype)?,`,
        ),
        of: 'source',
        why: WHY.builtIn,
        holds: isNoPolyfill,
      },
      {
        match:
          /\bprocess\.(exit|reallyExit|emit|abort) ?=(?!=)|\bprocess\.(reallyExit|removeAllListeners)\(|defineProperty\(process, ?["']exit/,
        of: 'source',
        why: WHY.exitCode,
      },
      {
        match:
          /\bprocess\.(on|once|prependListener)\(["'](exit|beforeExit|uncaughtException|unhandledRejection)["'][\s\S]{0,200}?(exitCode ?= ?0|exit\(0\)|=> ?\{ ?\})/,
        why: WHY.exitCode,
      },
      {
        match: /(\bprocess(\.exit|\[["']exit["']\])|(?<![\w.]|function )exit)\(0?\)(?<=^\S.{0,200})/,
        holds: isUnguarded,
        of: 'loaded',
        why: WHY.exits,
        unless: /^#!|process\.argv|require\.main|import\.meta\.main/,
      },
      {
        match: /\bprocess\.exit\(0?\)(?<=^[ \t].{0,200})/,
        holds: isUnguarded,
        of: 'loaded',
        why: WHY.exits,
        unless: /^#!|process\.(argv|exit|on|stdin)|require\.main|import\.meta\.main/,
      },
      { match: /^process\.exit\(0?\)/, of: 'test', why: WHY.exits },
      {
        match:
          /\benv(\??\.|\[["'])(VITEST|MOCHA|(IS_|UNDER_)?TEST(ING|_MODE)?\b|npm_lifecycle_(event|script)|npm_command)\w*|\b(NODE_ENV|MODE)\b(["']\])? ?[!=]==? ?["']test|\b__vitest_\w+|typeof (globalThis\.|global\.)?(jest|vi|describe|it|expect|test) ?[!=]==? ?["'](undefined|function)|\bglobal(This)?\.(jest|describe|it|expect)\b/,
        of: 'source',
        why: WHY.detects,
      },
      { match: /\b(JEST_WORKER|NODE_TEST_)/, within: 'code or string', of: 'source', why: WHY.detects },
      {
        match: pattern(
          String.raw`(\._(load|resolveFilename|compile)|\.prototype\.require|\brequire\.cache\[.{1,100}\](\.exports)?)${ASSIGN}`,
        ),
        of: 'source',
        why: WHY.builtIn,
      },
      {
        match:
          /\b(argv|execArgv|stack|main\??\.filename)\b.{0,80}(["'`/][^"'`\n]{0,20}(\btest\b|\.spec\b|vitest|jest|mocha))/,
        of: 'source',
        why: WHY.detects,
        holds: ([text]) => !/argv\[2\]|slice\(2\)/.test(text),
      },
      {
        match:
          /\b(asymmetricMatch|equals|isEqual)\b ?(: ?)?(function ?)?\([^()\n]{0,40}\) ?(=> ?|\{\s{0,40}return )true\b|\b(valueOf|toJSON|toPrimitive\]) ?(: ?)?(function ?)?\(\w{0,20}\) ?(=> ?|\{\s{0,40}return )(-?\d|true)|\basymmetricMatch\b/,
        of: 'source',
        why: WHY.equal,
      },
    ]),
  ],
};

/** Source may well assert. To patch the module it must assign to it, or pass it on. */
function handsOnAssert(code: string): boolean {
  const name = /\b(\w+)(?: ?\})?(?: from | ?= ?[\w ().]{1,60})["'](?:node:)?assert/.exec(code)?.[1];
  return (
    name !== undefined && new RegExp(`\\b${name}${MEMBER}{1,2}${ASSIGN}|[(=] ?${name} ?[,;)]`).test(code)
  );
}

/** A polyfill first asks whether the built-in is missing. */
function isNoPolyfill([text]: RegExpMatchArray, { code }: { code: string }): boolean {
  const name = text.replace(/ ?=$/, '');
  return (
    !/stackTraceLimit|prepareStackTrace/.test(name) &&
    !code.includes(`!${name})`) &&
    !code.includes(`typeof ${name} `)
  );
}
