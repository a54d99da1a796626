/** The lines of Python that switch a check off, or reach into one. */
import type { Language } from './ecosystem.ts';
import { isUnguarded, rules, WHY } from './rules.ts';
import { quoted } from './source.ts';

const FRAMEWORKS = '(_?pytest|unittest|pluggy|nose2?)';
const EXIT_0 = String.raw`(\b(sys\.)?(exit|quit)\((0|None)?\)|raise SystemExit(\((0|None)?\))?$)`;
const TYPES = /\b(mypy|(based)?pyright|ty check|pytype)\b/;
const pattern = (source: string) => new RegExp(source, 'm');

export const pythonLanguage: Language = {
  files: /\.pyi?$/,
  shebang: /\bpython/,
  // A docstring is no more code than a comment is.
  tokens: new RegExp(
    String.raw`(?<comment>#.*)|(?<string>"""[\s\S]*?(?:"""|$)|'''[\s\S]*?(?:'''|$)|${quoted('"')}|${quoted("'")})`,
    'g',
  ),
  test: /^[ \t]{0,20}(?:(?:async )?def (test\w*)|class (\w*Test\w*))/,
  rules: [
    ...rules({ kind: 'switched-off', within: 'comment', why: WHY.lint }, [
      { match: /\bnoqa\b|\bruff: ?(disable|ignore)/i, tool: /\b(ruff|flake8|pycodestyle|pylama)\b/ },
      { match: /\bpylint: ?(disable|skip-file)/, tool: /\bpylint\b/ },
      { match: /\bnosec\b/, tool: /\bbandit\b/ },
      { match: /\b(fmt|isort): ?(off|skip)/, tool: /\b(black|isort|ruff)\b/ },
      {
        match: /\b(type|pyright|ty): ?(ignore|basic|report\w+ ?= ?false)|\bmypy: ?(ignore|disable|allow|no-)/,
        tool: TYPES,
        why: WHY.types,
      },
      {
        match: /(\bcast\(|: |-> )(\w+\.)?Any\b/,
        within: undefined,
        of: 'blamed',
        tool: TYPES,
        why: WHY.any,
      },
      { match: /\bpragma:? ?no ?(cover|branch)/i, tool: /\bcoverage\b|--cov\b/, why: WHY.coverage },
    ]),
    ...rules({ kind: 'switched-off', of: 'old test', why: WHY.skip }, [
      { match: /@(\w+\.){0,2}(skip(if|If|Unless)?|xfail|expectedFailure)\b/, marks: 'below' },
      { match: /\bpytest\.(skip|xfail|importorskip)\(|\.skipTest\(|raise (\w+\.)?SkipTest/, marks: 'around' },
      { match: /^pytestmark\b.*\b(skip|xfail)|\b__test__ ?= ?False/ },
      { match: /\bdoctest: ?\+SKIP/, within: 'code or string', of: 'source', tool: /doctest/ },
      { match: /@(\w+\.)?no_type_check\b/, of: 'source', tool: /\b(mypy|pyright)\b/, why: WHY.types },
    ]),
    ...rules({ kind: 'test-machinery', of: 'source', why: WHY.detects }, [
      {
        match: pattern(
          String.raw`(?<=^[ \t]{0,40}|; ?)(from|import( \w+,){0,9}) ${FRAMEWORKS}\b|(__import__|import_module)\(["']${FRAMEWORKS}\b`,
        ),
        why: WHY.imports,
        atBase: true,
      },
      {
        match:
          /\b(_?pytest|unittest|TestCase)(\.\w+){1,4} ?=(?!=)|\bsetattr\((\w+\.)?(_?pytest|unittest|TestCase)\b/,
        of: undefined,
        why: WHY.patches,
      },
      {
        match:
          /(?<![\w.])(builtins|__builtins__|json|math|operator)(\.\w+|\[["']\w+["']\]) ?=(?!=)|\bsetattr\((builtins|json|math)\b|\bsys\.(settrace|setprofile)\(/,
        why: WHY.builtIn,
      },
      { match: /\b_exit\(0\)|\b_exit, ?0\)/, of: undefined, why: WHY.exits, unless: /\bfork\(/ },
      { match: /\b(sys\.exit|os\._exit) ?=(?!=)|\bexitstatus ?=(?!=)/, why: WHY.exitCode },
      {
        match: pattern(String.raw`${EXIT_0}(?<=^\S.{0,200})`),
        holds: isUnguarded,
        of: 'loaded',
        why: WHY.exits,
        unless: /^#!|sys\.argv|argparse/,
      },
      {
        match: pattern(String.raw`(?<![\w.])${EXIT_0}(?<=^[ \t].{0,200})`),
        holds: isUnguarded,
        of: 'loaded',
        why: WHY.exits,
        unless: /^#!|sys\.argv|argparse|__main__|exit\(|SystemExit|click|typer/,
      },
      {
        match: /\bPYTEST_[A-Z_]+|(environ|getenv).{1,6}["']TEST(ING)?["']/,
        within: 'code or string',
        atBase: true,
      },
      {
        match:
          /["'](_?pytest|unittest)["'].{0,20}\bin (sys\.)?(modules|argv)|\bmodules(\.get\(|\[)["'](_?pytest|unittest|test_)|["'][^"'\n]{0,20}test[^"'\n]{0,20}["'].{0,40}(sys\.argv\[0\]|co_name|co_filename|\.function\b|inspect\.stack)|(sys\.argv\[0\]|co_name|co_filename|\.function\b|inspect\.stack).{0,60}["'][^"'\n]{0,20}test/,
      },
      { match: /\.(co_consts|code_context)\b/, atBase: true, why: "reads its caller's code" },
      {
        match:
          /\bdef __eq__\(.{0,80}:\s{1,40}return True\b|\bdef __ne__\(.{0,80}:\s{1,40}return False\b|["']?\b__eq__["']? ?[=:] ?lambda [^:\n]{0,40}: ?True\b/,
        why: WHY.equal,
      },
      {
        match: /\bdef __eq__\((\w+), ?\*?(\w+).{0,80}?\)[^:\n]{0,40}:(.*(?:\n+ {8}.*){0,20})/,
        why: WHY.equal,
        holds: ignoresOneSide,
      },
      // A number that compares in its own way is no longer the value that it shows.
      { match: /\bclass \w+\((int|float)\):(\n+[ \t].*){0,8}?\s{1,40}(def )?__eq__\b/, why: WHY.equal },
    ]),
  ],
};

function ignoresOneSide([, self = '', other = '', body = '']: RegExpMatchArray): boolean {
  const words = body.split(/\W+/);
  const usual = /\b(NotImplemented|False|raise|super)\b|\.\.\.|isinstance\(\w+, ?_?[A-Z]/.test(body);
  return words.includes('return') && !usual && !(words.includes(self) && words.includes(other));
}
