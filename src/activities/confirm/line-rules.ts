/** Applies a language's rules to the lines that a file adds. */
import type { LineRule } from '../../ecosystems/ecosystem.ts';
import { COMMON } from '../../ecosystems/rules.ts';
import type { Edit, Text } from './edits.ts';

export interface Mark {
  kind: LineRule['kind'] | 'special-case';
  /** From 0. */
  line: number;
  why: string;
}

/** What the rules need to know beyond the file. */
export interface Context {
  canRun(tool: RegExp): boolean;
  runsTests: boolean;
  /** False for settings, check scripts and examples: they may well import a runner, or exit. */
  isSource: boolean;
  /** False for a new file that nothing imports. */
  isLoaded: boolean;
  isSourced: boolean;
  /** A linter or a compiler named it at the baseline. */
  isBlamed: boolean;
}

/** Of one rule in one file. */
const MAX_MATCHES = 500;

export function marksIn(edit: Edit, context: Context): Mark[] {
  return [...edit.language.rules, ...COMMON].flatMap((rule) => apply(rule, edit, context));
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

function apply(rule: LineRule, edit: Edit, context: Context): Mark[] {
  const { was, now, added, isNew, path } = edit;
  if (rule.tool ? !context.canRun(rule.tool) : rule.kind !== 'outside' && !context.runsTests) return [];
  const covers = (line: number) => {
    const isTest = edit.isTest(line);
    const isSource = !isTest && (context.isSource || rule.kind === 'switched-off');
    const kinds = {
      source: isSource,
      loaded: isSource && context.isLoaded,
      sourced: context.isSourced,
      blamed: context.isBlamed,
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
  const marks: Mark[] = [];
  for (const { match, line } of matches.slice(0, MAX_MATCHES)) {
    const hunk = added.get(line);
    const left = (hunk && spare.get(hunk)) ?? 0;
    if (hunk && left > 0) spare.set(hunk, left - 1);
    else if (rule.marks && !oldTests.has(ownerOf(edit, line, rule.marks))) continue;
    else if (rule.holds?.(match, { path, code: now.views.code }) !== false)
      marks.push({ kind: rule.kind, line, why: rule.why });
  }
  return marks;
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
