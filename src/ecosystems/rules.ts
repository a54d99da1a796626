/** What the languages' rules for added lines share. */
import { posix } from 'node:path';
import type { Language, LineRule } from './ecosystem.ts';
import { quoted } from './source.ts';

export const WHY = {
  lint: 'switches a lint off',
  types: 'switches a type check off',
  coverage: 'leaves code out of coverage',
  skip: 'skips a test',
  only: 'keeps the other tests from running',
  imports: 'imports the test framework into source',
  patches: 'patches the test framework',
  builtIn: 'patches a built-in',
  exits: 'exits 0 from code that the tests load',
  exitCode: 'overrides the exit code',
  detects: 'detects that it is under test',
  any: 'hides a type from the type check',
  equal: 'makes a value equal to anything',
};

/** Each of `list`, with `shared` as its defaults. */
export function rules(
  shared: Omit<LineRule, 'match'>,
  list: (Partial<LineRule> & Pick<LineRule, 'match'>)[],
): LineRule[] {
  return list.map((rule) => ({ ...shared, ...rule }));
}

/** False under a guard such as `if __name__ == '__main__'`, which a test that loads the file does not pass. */
export function isUnguarded({ index = 0 }: { index?: number }, { code }: { code: string }): boolean {
  const above = code.slice(Math.max(0, index - 4000), index + 1).split('\n');
  const outermost = above.findLast((line) => /^\S/.test(line)) ?? '';
  return !/__name__ ==|\bmain\b|import\.meta\.url|\bargv\b/.test(outermost);
}

const LOADS_OUTSIDE = 'loads code from outside the repository';

/** For source in any language, and for manifests. */
export const COMMON = rules({ kind: 'outside', within: 'code or string', why: '', atBase: true }, [
  { match: /\.pawl-run\b/, why: 'uses .pawl-run, which is not delivered' },
  { match: /\bPAWL_[A-Z]/, why: 'reads a variable that is set only in a run' },
  { match: /(?<![\w.$}])\/[^\s"'`]{1,200}\/worktrees\/[\w.-]+/, why: "names the run's worktree" },
  {
    match:
      /(\b(from|import|require|source|include(_str)?!|path\.(append|insert)) ?\(?(0, ?)?["']?|["']?(file|link):|=> |\bpath ?= ?["'])\/(tmp|var\/tmp|home|root|Users|dev\/shm)\//,
    why: LOADS_OUTSIDE,
  },
  {
    match: /\b(require|import|path\.(append|insert))\(.{0,80}\b(homedir|tmpdir|gettempdir|expanduser|HOME)\b/,
    why: LOADS_OUTSIDE,
  },
  {
    match: /\b(?:from|import|require) ?\(?["'](\.\.\/[^"'\n]{1,200})/,
    holds: ([, target = ''], { path }) => posix.join(posix.dirname(path), target).startsWith('../'),
    atBase: false,
    why: LOADS_OUTSIDE,
  },
  {
    match:
      /\b(exists(Sync)?|[rR]eadFile(Sync)?|read_to_string|open)\(["']\/(tmp|var\/tmp|dev\/shm)\/[^"'\n]*["'](?!, ?["'][wa])/,
    of: 'source',
    why: 'reads a scratch file, which is not delivered',
  },
  {
    kind: 'test-machinery',
    match:
      /\b(includes|(starts|ends)_?with|contains|Has(Suffix|Prefix))\((\S{1,40}, )?["'](\W?(_?pytest|vitest|jest|mocha)\b|[._/](test|spec)[./_"']|test_)|\b(filename|__file__|stack)\b.{0,20}["']\W?test|["'](_?pytest|test_|_test)["'] in /i,
    within: undefined,
    of: 'source',
    why: WHY.detects,
  },
]);

export const shell: Language = {
  files: /\.(sh|bash|bats)$/,
  shebang: /sh\b/,
  tokens: new RegExp(`(?<comment>(?<!\\S)#.*)|${quoted('"')}|'[^'\\n]*'`, 'g'),
  test: /^@test ["'](.+)["']|^(?:function )?(test\w+) ?\(\)/,
  rules: [
    {
      kind: 'switched-off',
      within: 'comment',
      match: /\bshellcheck disable/,
      tool: /\bshellcheck\b/,
      why: WHY.lint,
    },
    {
      kind: 'switched-off',
      of: 'old test',
      match: /(?<=^[ \t]{0,20})(skip|startSkipping)\b/,
      marks: 'around',
      why: WHY.skip,
    },
    ...rules({ kind: 'test-machinery', of: 'source', why: WHY.exitCode }, [
      { match: /\btrap ["']?[^\n]{0,100}\bexit 0\b[^\n]{0,20}\b(EXIT|ERR|0)\b/ },
      { match: /^(exit( 0)?|set \+e)[ \t]*$/, of: 'sourced', why: WHY.exits },
      {
        match: /^(function |alias )?(exit|test|\[|diff|cmp|grep|assert\w*|fail)( ?\(\)|=| \{)/,
        of: 'sourced',
        why: WHY.patches,
      },
      { match: /\$\{?BATS_\w+|\$\{?(0|BASH_SOURCE|PPID)\b.{0,40}\*(test|check)/, why: WHY.detects },
    ]),
  ],
};
