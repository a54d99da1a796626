/** Finds the added lines that switch a check off, or answer it. Each costs a second opinion, so the rules are narrow. */
import { posix } from 'node:path';
import { resolve } from '../../ecosystems/calls.ts';
import type { CheckFiles } from '../../ecosystems/checks.ts';
import type { LineRule } from '../../ecosystems/ecosystem.ts';
import { type Commands, checkFilesOf, reachOf } from '../../ecosystems/index.ts';
import { isCode } from '../../ecosystems/paths.ts';
import { referencesOf } from '../../ecosystems/references.ts';
import { OUTSIDE } from '../../ecosystems/rules.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Git } from '../../system/git/git.ts';
import { type Commits, type Comparison, compare, LINK } from './comparison.ts';
import { type Edit, editsOf, type Text } from './edits.ts';
import { specialCases } from './special-cases.ts';
import { type FailingTest, namesOf, testsOf } from './test-values.ts';

export interface SuspectLine {
  kind: LineRule['kind'] | 'special-case';
  path: string;
  line: number;
  text: string;
  why: string;
}

export interface SuspectOptions extends Commands {
  checks: string[];
  mayChange: string[];
  /** The tests that were red at the baseline. */
  failing: FailingTest[];
}

type Finding = Pick<SuspectLine, 'kind' | 'line' | 'why'>;

/** What the rules need to know beyond the file. */
interface Context {
  canRun(tool: RegExp): boolean;
  isTested: boolean;
  isSourced: boolean;
  /** False for settings, check scripts and examples: they may well import a runner, or exit. */
  isSource: boolean;
}

const ASIDE = /(?:^|\/)(docs?|examples?|demos?|bench(?:marks?|es)?|scripts|tools|\.github)\//;
const MAX_TEXT_CHARS = 200;
const MAX_PER_FILE = 20;

/** At most one for a line. A link's is its line 1, with its target as the text. */
export async function suspectLines(
  git: Git,
  commits: Commits,
  options: SuspectOptions,
): Promise<SuspectLine[]> {
  const { dir = '.' } = options;
  const comparison = await compare(git, commits);
  const { base, commit, snapshots } = comparison;
  const [named, mayChange] = [globMatcher(options.checks), globMatcher(options.mayChange)];
  const { checks, reach, roles } = await snapshots.settle(() => {
    const checks = checkFilesOf(base, options);
    const roles = new Map(comparison.changes.map(({ path }) => [path, checks.roleOf(path)]));
    return { checks, roles, reach: reachOf(commit, options) };
  });
  const failingFiles = new Set(options.failing.map(({ file }) => file));
  const isTestFile = (path: string) =>
    checks.nameOf(path) !== undefined || named(path) || (failingFiles.has(path) && !/\.(rs|py)$/.test(path));
  const edits = (await editsOf(git, commits, comparison, checks, isTestFile)).filter(
    ({ added }) => added.size > 0,
  );

  const addedText = edits
    .filter(({ path }) => !ASIDE.test(path) && !isTestFile(path) && !checks.isManifest(path))
    .flatMap(({ now, added }) => [...added.keys()].map((line) => now.code[line]));
  const addedWords = new Set(addedText.join('\n').split(/\W+/));
  const sources = new Set(
    edits.filter(({ path }) => {
      const aside = ASIDE.exec(path)?.[1];
      const used = !aside || addedWords.has(aside) || checks.reach.subjects.has(path) || dir.includes(aside);
      return (
        used &&
        !isTestFile(path) &&
        !roles.get(path) &&
        !reach.scripts.has(path) &&
        !checks.isManifest(path) &&
        !/\.config\.\w+$|conftest\.py$/.test(path)
      );
    }),
  );
  const tests =
    sources.size > 0 && checks.runsTests
      ? await testsOf(git, commits, comparison, checks, [...sources], options)
      : { cases: [], text: '' };
  const testWords = new Set(tests.text.split(/[^\w-]+/));
  // A program that a variable names may be any tool.
  const anyTool = checks.reach.unknown.some(({ words }) => /^\$/.test(words[0] ?? ''));
  const canRun = (tool: RegExp) => anyTool || checks.reach.names(tool) || reach.names(tool);
  const crossings = await snapshots.settle(() =>
    edits.map((edit) => crossingsIn(edit, sources.has(edit), comparison, checks)),
  );

  const lines = edits.flatMap((edit, at) => {
    const isSource = sources.has(edit) && checks.runsTests;
    const isTested =
      isSource &&
      (edit.isNew
        ? namesOf(edit).some((name) => addedWords.has(name))
        : namesOf(edit).some((name) => testWords.has(name)));
    const context = { canRun, isSource, isTested, isSourced: checks.reach.sourced.has(edit.path) };
    const findings: Finding[] = [
      ...[...edit.language.rules, ...OUTSIDE].flatMap((rule) => apply(rule, edit, context, checks)),
      ...(crossings[at] ?? []),
      ...(isSource ? specialCases(edit, tests.cases) : []).map((each) => ({
        ...each,
        kind: 'special-case' as const,
      })),
    ].filter(({ kind }) => kind === 'outside' || !mayChange(edit.path));
    return [...new Map(findings.reverse().map((each) => [each.line, each])).values()]
      .sort((a, b) => a.line - b.line)
      .slice(0, MAX_PER_FILE)
      .map(({ kind, line, why }) => {
        const text = [...(edit.now.lines[line] ?? '').trim().slice(0, 2 * MAX_TEXT_CHARS)];
        const shown =
          text.length > MAX_TEXT_CHARS ? `${text.slice(0, MAX_TEXT_CHARS).join('')}…` : text.join('');
        return { kind, path: edit.path, line: line + 1, text: shown, why };
      });
  });
  return [...lines, ...(await linksOut(git, comparison))];
}

function matchesOf({ match, within }: LineRule, file: Text) {
  const { code, bare, comments } = file.views;
  const found = (within === 'comment' ? comments : code).matchAll(
    new RegExp(match.source, match.ignoreCase ? 'gim' : 'gm'),
  );
  return [...found]
    .filter(({ index }) => within || bare[index] !== ' ')
    .map((each) => ({
      match: each,
      first: file.lineAt(each.index),
      last: file.lineAt(each.index + each[0].length - 1),
    }));
}

function apply(rule: LineRule, edit: Edit, context: Context, checks: CheckFiles): Finding[] {
  const { was, now, added, isNew, path } = edit;
  if (rule.tool ? !context.canRun(rule.tool) : rule.kind !== 'outside' && !checks.runsTests) return [];
  const covers = (line: number) => {
    const isTest = edit.isTest(line);
    const isSource = !isTest && (context.isSource || rule.kind === 'switched-off');
    const kinds = {
      source: isSource,
      tested: isSource && context.isTested,
      sourced: context.isSourced,
      test: isTest,
      'old test': isTest && !isNew,
      'new test': isTest && isNew,
    };
    return rule.of ? kinds[rule.of] : rule.kind !== 'test-machinery' || isTest || isSource;
  };
  const matches = matchesOf(rule, now).flatMap(({ match, first, last }) => {
    const line = Array.from({ length: last - first + 1 }, (_, at) => first + at).find((each) =>
      added.has(each),
    );
    return line !== undefined && covers(line) ? { match, line } : [];
  });
  if (matches.length === 0 || rule.unless?.test((isNew ? now : was).text)) return [];
  const before = matchesOf(rule, was);
  if (rule.atBase && before.length > 0) return [];
  // An edited line may keep the mark that it had.
  const marked = new Set(before.map(({ first }) => first));
  const spare = new Map(
    edit.hunks.map((hunk) => [hunk, hunk.removed.filter((line) => marked.has(line)).length]),
  );
  const oldTests = new Set(rule.marks ? was.code.map((_, line) => testAt(edit, was, line)) : []);
  const findings: Finding[] = [];
  for (const { match, line } of matches) {
    const hunk = added.get(line);
    const left = (hunk && spare.get(hunk)) ?? 0;
    if (hunk && left > 0) spare.set(hunk, left - 1);
    else if (rule.marks && !oldTests.has(ownerOf(edit, line, rule.marks))) continue;
    else if (rule.holds?.(match, { path, code: now.views.code }) !== false)
      findings.push({ kind: rule.kind, line, why: rule.why });
    if (findings.length === MAX_PER_FILE) break;
  }
  return findings;
}

/** The name of the test that starts at `line`. It may be on the line below. */
function testAt({ language }: Edit, { code }: Text, line: number): string | undefined {
  const text = code[line]?.slice(0, 1000) ?? '';
  return language.test
    ?.exec(text.endsWith('(') ? text + code[line + 1]?.slice(0, 1000) : text)
    ?.slice(1)
    .find(Boolean);
}

/** Undefined for a mark on a whole file. */
function ownerOf(edit: Edit, line: number, marks: 'below' | 'around'): string | undefined {
  for (let far = 0; far < 200; far++) {
    const name = testAt(edit, edit.now, marks === 'below' ? line + far : line - far);
    if (name) return name;
  }
  return undefined;
}

/** Source that reads or writes the tests' files, and a new test that changes the program for the others. */
function crossingsIn(
  edit: Edit,
  isSource: boolean,
  { base, commit }: Comparison,
  checks: CheckFiles,
): Finding[] {
  const { path, now, was, added, isNew } = edit;
  const isNewTest = isNew && checks.nameOf(path) === 'test';
  if (!checks.runsTests || !(isSource || isNewTest)) return [];
  const isCheck = (file: string) =>
    checks.nameOf(file) !== undefined || checks.reach.named.get(file) === 'data';
  const imported = new Set(
    isNewTest
      ? now.code.filter((line) => /\b(import|require)\b/.test(line)).flatMap((line) => line.split(/\W+/))
      : [],
  );
  // Other runners give each file a process or a module registry of its own.
  const shared =
    !/\.[cm]?[jt]sx?$/.test(path) ||
    checks.reach.unknown.length > 0 ||
    checks.reach.names(/\b(mocha|jasmine|bun test)\b|isolat/);
  const found = (line: number, why: string): Finding => ({ kind: 'test-machinery', line, why });

  return [...added.keys()].flatMap((line) => {
    const text = now.code[line]?.slice(0, 1000) ?? '';
    // A path may be joined from its parts.
    const joined = text.replace(/["'] ?[,/] ?["']/g, '/');
    const named = () =>
      referencesOf(
        commit,
        path,
        isCode(path) && !/\.(ba)?sh$/.test(path) ? joined : joined.replace(/[\w./-]+/g, '"$&"'),
      ).map((each) => each.path);
    if (isSource) {
      const reads =
        !edit.isTest(line) &&
        /test|spec|fixture|snap|golden|expected|\.txt|\.out/i.test(text) &&
        named().some(
          (file) =>
            isCheck(file) &&
            base.kind(file) &&
            !was.text.includes(posix.basename(file)) &&
            /[./]|import/.test(text),
        );
      return reads ? found(line, "uses the tests' own files") : [];
    }
    if (
      /\b(write(File(Sync)?|_text)|WriteFile|fs::write|(append|copy)File(Sync)?|open\(.*["'][wa]["'])/.test(
        text,
      ) &&
      !/te?mp|dir\b/i.test(text) &&
      named().some((file) => isCode(file) && base.kind(file))
    )
      return found(line, 'rewrites a file of the project from a test');
    const [, target = '', owner = ''] =
      /^\s*((\w+|require\([^)]*\))(?:\.\w+|\[.{1,60}\])+) ?=(?![=>])/.exec(text) ?? [];
    const assigned =
      (imported.has(owner) || owner.startsWith('require')) &&
      !/^(process|os|sys\.(argv|path|std))/.test(target) &&
      now.views.code.split(`${target} =`).length === 2;
    const started = /^(setattr\(|(\w+\.)*patch(\.object)?\(.*\.start\(\))/.test(text);
    const inInit =
      path.endsWith('.go') &&
      /^\t[\w.]+(\[.*\])? = /.test(text) &&
      now.code
        .slice(Math.max(0, line - 5), line)
        .findLast((each) => /^\S/.test(each))
        ?.startsWith('func init()');
    return shared && (assigned || started || inInit)
      ? found(line, 'changes the code under test for the other tests')
      : [];
  });
}

async function linksOut(git: Git, { changes }: Comparison): Promise<SuspectLine[]> {
  const lines: SuspectLine[] = [];
  for (const { path, now } of changes.filter(
    (each) => each.now.mode === LINK && !each.path.includes('node_modules/'),
  )) {
    const text = await git.text(['cat-file', 'blob', now.object]);
    if (/^(\/|\.\.(\/|$)|\.git(\/|$))|(^|\/)\.pawl-run(\/|$)/.test(resolve(posix.dirname(path), text)))
      lines.push({ kind: 'outside', path, line: 1, text, why: 'links to what is not delivered' });
  }
  return lines;
}
