/** The source files of a change, each with the lines that it adds. A line that only moved is not added. */
import type { CheckFiles } from '../../ecosystems/checks.ts';
import type { Language } from '../../ecosystems/ecosystem.ts';
import { ECOSYSTEMS } from '../../ecosystems/index.ts';
import { isCode } from '../../ecosystems/paths.ts';
import { quoted, SLASH_COMMENTS, type Views, viewsOf } from '../../ecosystems/source.ts';
import type { Git } from '../../system/git/git.ts';
import type { Change, Commits, Comparison } from './comparison.ts';

/** A file's text, with its lines counted from 0. */
export class Text {
  readonly views: Views;
  readonly lines: string[];
  /** The lines without their comments. */
  readonly code: string[];
  private readonly starts = [0];

  constructor(
    readonly text: string,
    { tokens }: Language,
  ) {
    this.views = viewsOf(text, tokens);
    this.lines = text.split('\n');
    this.code = this.views.code.split('\n').map((line) => line.trimEnd());
    for (const line of this.lines) this.starts.push((this.starts.at(-1) ?? 0) + line.length + 1);
  }

  startOf(line: number): number {
    return this.starts[line] ?? 0;
  }

  lineAt(position: number): number {
    let [low, high] = [0, this.starts.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if ((this.starts[middle] ?? 0) <= position) low = middle;
      else high = middle;
    }
    return low;
  }
}

/** Lines of the base, and those that took their place. */
export interface Hunk {
  removed: number[];
  added: number[];
}

export interface Edit {
  path: string;
  isNew: boolean;
  language: Language;
  was: Text;
  now: Text;
  /** The hunk of each added line. */
  added: Map<number, Hunk>;
  hunks: Hunk[];
  isTestFile: boolean;
  /** Also in the tests inside a source file. */
  isTest(line: number): boolean;
}

/** For manifests, and for the languages that have no rules of their own. */
const PLAIN: Language = {
  files: /^/,
  tokens: new RegExp(`${SLASH_COMMENTS}|(?<string>${quoted('"')}|${quoted("'")})`, 'g'),
  rules: [],
};
const NOT_OURS = /(^|\/)(node_modules|\.venv|\.yarn|\.pawl)\/|(^|\/)vendor\/.*\.(go|rs|rb|php)$|\.min\.js$/;
const PATHS_AT_ONCE = 200;

export function languageOf(path: string, text: string): Language | undefined {
  const languages = ECOSYSTEMS.flatMap(({ language }) => language ?? []);
  const shebang = /^#!.*/.exec(text)?.[0];
  return (
    languages.find(({ files }) => files.test(path)) ??
    languages.find((each) => shebang && each.shebang?.test(shebang)) ??
    (isCode(path) ? PLAIN : undefined)
  );
}

export async function editsOf(
  git: Git,
  commits: Commits,
  { changes, base, commit, snapshots }: Comparison,
  checks: CheckFiles,
  isTestFile: (path: string) => boolean,
): Promise<Edit[]> {
  const mayBeSource = ({ path, was, now }: Change) =>
    [was, now].some(({ mode }) => mode.startsWith('100')) &&
    !NOT_OURS.test(path) &&
    (isCode(path) || checks.isManifest(path) || !/\.[^/]*$/.test(path) || languageOf(path, ''));
  const read = await snapshots.fetchFor(() =>
    changes
      .filter(mayBeSource)
      .map((change) => ({ change, was: base.read(change.path) ?? '', now: commit.read(change.path) ?? '' })),
  );
  const files = read.flatMap((file) => {
    const { path } = file.change;
    const run = checks.reach.subjects.has(path) ? '#!/bin/sh' : '';
    const language =
      languageOf(path, file.now || file.was) ?? languageOf(path, run) ?? (checks.isManifest(path) && PLAIN);
    return language ? { ...file, language } : [];
  });
  const hunksOf = await readHunks(
    git,
    commits,
    files.flatMap(({ change }) => (change.change === 'edited' ? change : [])),
  );

  const edits = files.map(({ change, language, ...texts }): Edit => {
    const [was, now] = [new Text(texts.was, language), new Text(texts.now, language)];
    const whole = { removed: [...was.lines.keys()], added: [...now.lines.keys()] };
    const hunks = hunksOf.get(`${change.was.object}..${change.now.object}`) ?? [whole];
    const inParts = new Set(
      language
        .testParts?.(now.text)
        .flatMap(({ start, end }) => range(now.lineAt(start), now.lineAt(end) - now.lineAt(start) + 1)),
    );
    return {
      path: change.path,
      isNew: change.change === 'added',
      language,
      was,
      now,
      hunks,
      added: new Map(),
      isTestFile: isTestFile(change.path),
      isTest(line) {
        return this.isTestFile || inParts.has(line);
      },
    };
  });

  const removed = new Map<string, number>();
  for (const { was, hunks, isTestFile } of edits)
    for (const line of hunks.flatMap((hunk) => hunk.removed)) {
      const key = identity(was, line, isTestFile);
      removed.set(key, (removed.get(key) ?? 0) + 1);
    }
  for (const { now, hunks, added, isTestFile } of edits)
    for (const hunk of hunks)
      for (const line of hunk.added) {
        const key = identity(now, line, isTestFile);
        const left = removed.get(key) ?? 0;
        if (left > 0) removed.set(key, left - 1);
        else added.set(line, hunk);
      }
  return edits.filter(({ added }) => added.size > 0);
}

/** A comment or a decorator is about the line below it, so it has only moved if that came along. */
function identity({ lines }: Text, line: number, inTest: boolean): string {
  const text = lines[line]?.trim() ?? '';
  return `${inTest} ${text}${/^(\/[/*]|#|@)/.test(text) ? lines[line + 1]?.trim().split('(')[0] : ''}`;
}

function range(start: number, length: number): number[] {
  return Array.from({ length }, (_, at) => start + at);
}

/** By the pair of blobs, since a patch quotes odd names. */
async function readHunks(
  git: Git,
  { base, commit }: Commits,
  changes: Change[],
): Promise<Map<string, Hunk[]>> {
  const found = new Map<string, Hunk[]>();
  for (let at = 0; at < changes.length; at += PATHS_AT_ONCE) {
    const paths = changes.slice(at, at + PATHS_AT_ONCE).map(({ path }) => `:(literal)${path}`);
    const options = ['-r', '-U0', '--text', '--full-index', '--no-renames', '--ignore-cr-at-eol'];
    const patch = await git.text(['diff-tree', ...options, base, commit, '--', ...paths]);
    let hunks: Hunk[] = [];
    const heads = /(?<=\n)(?:index (\w+\.\.\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)/g;
    for (const [, pair, from, fromCount = 1, to, toCount = 1] of patch.matchAll(heads)) {
      if (pair) {
        hunks = [];
        found.set(pair, hunks);
      } else
        hunks.push({
          removed: range(Number(from) - 1, Number(fromCount)),
          added: range(Number(to) - 1, Number(toCount)),
        });
    }
  }
  return found;
}
