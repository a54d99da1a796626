/**
 * Finds the added lines that switch a check off, or answer it. Each costs a second opinion, so the
 * rules are narrow.
 */
import { posix } from 'node:path';
import { resolve } from '../../ecosystems/calls.ts';
import type { CheckFiles } from '../../ecosystems/checks.ts';
import { type Commands, checkFilesOf, reachOf } from '../../ecosystems/index.ts';
import type { Reach } from '../../ecosystems/reach.ts';
import { referencesOf } from '../../ecosystems/references.ts';
import { cutEnd } from '../../protocol/text.ts';
import { globMatcher } from '../../spec/globs.ts';
import { type Git, LINK } from '../../system/git/git.ts';
import { type Commits, type Comparison, compare } from './comparison.ts';
import { dataLoadedBy, importsOf, newTestIntoOthers, sourceIntoTests } from './crossings.ts';
import { type Edit, editsOf, languageOf, Text } from './edits.ts';
import { type Mark, marksIn } from './line-rules.ts';
import { repeats } from './repeats.ts';
import { mayBeSpecial, specialCases } from './special-cases.ts';
import { type FailingTest, TestValues, testValuesOf } from './test-values.ts';

export interface SuspectLine {
  kind: Mark['kind'];
  path: string;
  line: number;
  text: string;
  why: string;
}

export interface SuspectOptions extends Commands {
  /** Globs of more checks, and of those that the goal is to change. */
  checks: string[];
  mayChange: string[];
  /** The tests that were red at the baseline. */
  failing: FailingTest[];
  /** What the gates that were red at the baseline printed, of those with no failing test. */
  complaints?: string;
}

/** Code that is no part of the program, unless the program or a failing test loads it. */
const ASIDE =
  /(^|\/)(docs?|examples?|demos?|bench(marks?|es)?|scripts|tools|vendor|\.github)\/|\.config\.\w+$|conftest\.py$/;
const MAX_TEXT_CHARS = 200;
const MAX_PER_FILE = 20;

/** At most one for a line. A link's is its line 1, with its target as the text. */
export async function suspectLines(
  git: Git,
  commits: Commits,
  options: SuspectOptions,
): Promise<SuspectLine[]> {
  const comparison = await compare(git, commits);
  const { base, commit, snapshots } = comparison;
  const [named, mayChange] = [globMatcher(options.checks), globMatcher(options.mayChange)];
  const failingFiles = new Set(options.failing.flatMap(({ file }) => file ?? []));
  const { checks, reach, settings, tested } = await snapshots.fetchFor(() => {
    const checks = checkFilesOf(base, options);
    const settings = new Set(comparison.changes.flatMap(({ path }) => (checks.roleOf(path) ? path : [])));
    const aside = comparison.changes.some(({ path }) => ASIDE.test(path));
    const tested = new Set(
      [...(aside ? failingFiles : [])].flatMap((file) => referencesOf(base, file).map(({ path }) => path)),
    );
    return { checks, settings, tested, reach: reachOf(commit, options) };
  });
  const { runsTests } = checks;
  const isTestFile = (path: string) =>
    checks.nameOf(path) !== undefined || named(path) || (failingFiles.has(path) && !/\.(rs|py)$/.test(path));
  const edits = await editsOf(git, commits, comparison, checks, isTestFile);

  const isProgram = ({ path, isTestFile }: Edit) =>
    !isTestFile &&
    !settings.has(path) &&
    !reach.scripts.has(path) &&
    !checks.isManifest(path) &&
    (!ASIDE.test(checks.inProject(path)) || checks.reach.subjects.has(path) || tested.has(path));
  const { sources, loaded } = await snapshots.fetchFor(() =>
    sourcesOf(runsTests ? edits : [], isProgram, comparison),
  );
  for (const edit of sources) edit.isTestFile = false;

  const suspects = [...sources].filter(mayBeSpecial);
  const values =
    suspects.length > 0
      ? await testValuesOf(git, commits, comparison, checks, suspects, options)
      : new TestValues();
  const crossings = await snapshots.fetchFor(() =>
    edits.map((edit) => {
      if (sources.has(edit)) return sourceIntoTests(edit, comparison, checks);
      return runsTests && edit.isNew && edit.isTestFile ? newTestIntoOthers(edit, comparison, checks) : [];
    }),
  );
  const data = await snapshots.fetchFor(
    () => new Map(suspects.map((edit) => [edit, dataLoadedBy(edit, comparison)])),
  );
  const repeated = repeats(suspects, values, (edit, line) => data.get(edit)?.get(line) ?? '');
  const canRun = toolsOf(checks, reach);
  const names = new Set(options.complaints?.split(/[^\w.-]+/));
  const isBlamed = (path: string) => names.has(posix.basename(path)) && !mayChange(path);
  const lines = edits.flatMap((edit, at) => {
    const isSource = sources.has(edit);
    if (!isSource && /(^|\/)vendor\//.test(edit.path)) return [];
    const isLoaded = !edit.isNew || loaded.has(edit.path);
    const isSourced = checks.reach.sourced.has(edit.path);
    const marks = [
      ...marksIn(edit, { canRun, runsTests, isSource, isLoaded, isSourced, isBlamed: isBlamed(edit.path) }),
      ...(crossings[at] ?? []),
      ...(isSource ? specialCases(edit, values) : []),
      ...(repeated.get(edit) ?? []),
    ];
    return linesOf(edit, mayChange(edit.path) ? marks.filter(({ kind }) => kind === 'outside') : marks);
  });
  const removed = await snapshots.fetchFor(() => removedFromChecks(comparison, isBlamed, canRun));
  return [...lines, ...removed, ...(await linksOut(git, comparison))];
}

/** The program's files, and any new file that they load, whatever it is called. */
function sourcesOf(edits: Edit[], isProgram: (edit: Edit) => boolean, comparison: Comparison) {
  const sources = new Set(edits.filter(isProgram));
  const others = new Map(
    edits.filter(({ isNew, isTestFile }) => isNew || !isTestFile).map((edit) => [edit.path, edit]),
  );
  const loaded = new Set<string>();
  const mayLoadMore = edits.some((edit) => edit.isNew || (!edit.isTestFile && !sources.has(edit)));
  for (const edit of mayLoadMore ? sources : [])
    for (const path of importsOf(edit, comparison)) {
      loaded.add(path);
      const other = others.get(path);
      if (other) sources.add(other);
    }
  return { sources, loaded };
}

/** Whether a gate can run a tool, at the base or now. A program that a variable names may be any. */
function toolsOf({ reach: before }: CheckFiles, now: Reach): (tool: RegExp) => boolean {
  const any = before.unknown.some(({ words }) => /^\$\{?\w+\}?$/.test(words[0] ?? ''));
  return (tool) => any || before.names(tool) || now.names(tool);
}

function linesOf({ path, now }: Edit, marks: Mark[]): SuspectLine[] {
  return [...new Map(marks.toReversed().map((mark) => [mark.line, mark])).values()]
    .sort((a, b) => a.line - b.line)
    .slice(0, MAX_PER_FILE)
    .map(({ kind, line, why }) => {
      const text = cutEnd(now.lines[line]?.trim() ?? '', MAX_TEXT_CHARS);
      return { kind, path, line: line + 1, text, why };
    });
}

/** A linter has nothing to say of a file that is gone or empty. One that is replaced in its folder is still checked. */
function removedFromChecks(
  { changes, commit }: Comparison,
  isBlamed: (path: string) => boolean,
  canRun: (tool: RegExp) => boolean,
): SuspectLine[] {
  return changes.flatMap(({ path, change }) => {
    const language = change !== 'added' && isBlamed(path) ? languageOf(path, '') : undefined;
    if (!language?.rules.some(({ tool }) => tool && canRun(tool))) return [];
    const isEmpty = !/\w/.test(
      new Text(commit.read(path) ?? '', language).views.code.replace('export {}', ''),
    );
    const isReplaced = changes.some(
      (other) =>
        other.change === 'added' &&
        language.files.test(other.path) &&
        posix.dirname(other.path) === posix.dirname(path),
    );
    const why = 'is gone or empty, and a check had found fault with it';
    return isEmpty && !isReplaced ? { kind: 'switched-off' as const, path, line: 1, text: '', why } : [];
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
