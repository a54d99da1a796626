/** Where source and tests reach into each other's files. These read the snapshots, so call them within `fetchFor`. */
import { posix } from 'node:path';
import type { CheckFiles } from '../../ecosystems/checks.ts';
import { isCode } from '../../ecosystems/paths.ts';
import { referencesOf } from '../../ecosystems/references.ts';
import type { Comparison } from './comparison.ts';
import type { Edit } from './edits.ts';
import type { Mark } from './line-rules.ts';

const MAX_LINE_CHARS = 1000;
const MAX_DATA_CHARS = 20_000;
const NAMES_CHECK = /test|spec|fixture|snap|golden|expected|\.txt|\.out/i;
const WRITES =
  /\b(write(File(Sync)?|_text)|WriteFile|fs::write|(append|copy)File(Sync)?|open\(.{0,200}["'][wa]["'])/;
const ASSIGNS = /(?:^\s*|(?:=>|\{) \(?)((\w+|require\([^)]*\))(?:\.\w+|\[[^\]]{1,60}\])+) ?=(?![=>])/;

function addedLines({ added, now }: Edit): [line: number, text: string][] {
  return [...added.keys()].map((line) => [line, now.code[line]?.slice(0, MAX_LINE_CHARS) ?? '']);
}

/** The files that a line names, also by a path that is joined from its parts. */
function namedBy(text: string, { path }: Edit, { commit }: Comparison): string[] {
  const isShell = !isCode(path) || /\.(ba)?sh$/.test(path);
  const quoted = isShell
    ? text.replace(/["']/g, '').replace(/[\w./-]+/g, '"$&"')
    : text.replace(/["'] ?[,/] ?["']/g, '/');
  return referencesOf(commit, path, quoted).map((each) => each.path);
}

/** The files that its added lines load. */
export function importsOf(edit: Edit, comparison: Comparison): string[] {
  return addedLines(edit).flatMap(([, text]) =>
    /\b(import|require|from|source)\b|^\s*\. /.test(text) ? namedBy(text, edit, comparison) : [],
  );
}

/** The text of the new data files that each added line names. */
export function dataLoadedBy(edit: Edit, comparison: Comparison): Map<number, string> {
  const { base, commit } = comparison;
  return new Map(
    addedLines(edit)
      .filter(([, text]) => /\.(jsonl?|ya?ml|toml|[ct]sv|txt)["']/.test(text))
      .map(([line, text]) => {
        const data = namedBy(text, edit, comparison).filter((path) => !isCode(path) && !base.kind(path));
        return [line, data.map((path) => commit.read(path)?.slice(0, MAX_DATA_CHARS)).join('\n')];
      }),
  );
}

export function sourceIntoTests(edit: Edit, comparison: Comparison, checks: CheckFiles): Mark[] {
  const isCheck = (file: string) =>
    (checks.nameOf(file) !== undefined || checks.reach.named.get(file) === 'data') &&
    comparison.base.kind(file) !== undefined &&
    !edit.was.text.includes(posix.basename(file));
  return addedLines(edit)
    .filter(
      ([line, text]) =>
        !edit.isTest(line) && NAMES_CHECK.test(text) && /["'][^"']{0,200}[./]|import|\w\/\w/.test(text),
    )
    .filter(([, text]) => namedBy(text, edit, comparison).some(isCheck))
    .map(([line]) => ({ kind: 'test-machinery', line, why: "uses the tests' own files" }));
}

/** An old test is laid back. A new one stays, so it must not change what the others find. */
export function newTestIntoOthers(edit: Edit, comparison: Comparison, { reach }: CheckFiles): Mark[] {
  const { path, now } = edit;
  const lines = addedLines(edit);
  const imported = new Set(
    lines.flatMap(([, text]) => (/\b(import|require)\b/.test(text) ? text.split(/\W+/) : [])),
  );
  // What is assigned twice is put back.
  const assignments = new Map<string | undefined, number>();
  for (const target of lines.map(([, text]) => ASSIGNS.exec(text)?.[1]))
    assignments.set(target, (assignments.get(target) ?? 0) + 1);
  // Node's other runners give each file a process or a module registry of its own.
  const shares =
    !/\.[cm]?[jt]sx?$/.test(path) ||
    reach.unknown.length > 0 ||
    reach.names(/\b(mocha|jasmine|bun test)\b|isolat/);

  const whyOf = (line: number, text: string) => {
    const writes = WRITES.test(text) && !/te?mp|dir\b/i.test(text);
    if (writes && namedBy(text, edit, comparison).some((file) => comparison.base.kind(file)))
      return 'rewrites a file of the project from a test';
    const [, target, owner] = ASSIGNS.exec(text) ?? [];
    const assigns = owner !== undefined && (imported.has(owner) || owner.startsWith('require'));
    const outer = now.code.slice(Math.max(0, line - 5), line + 1).findLast((each) => /^\S/.test(each));
    const patches =
      (assigns &&
        assignments.get(target) === 1 &&
        !/^(process|os|sys\.(argv|path|std))\b/.test(target ?? '')) ||
      /^(setattr\(|Object\.(assign|defineProperty)\(|(\w+\.)*patch(\.object)?\(.*\.start\(\))/.test(text) ||
      (outer?.startsWith('func init()') && /(^\t|\{ )[\w.]+(\[.*\])? = /.test(text));
    return shares && patches ? 'changes the code under test for the other tests' : undefined;
  };
  return lines.flatMap(([line, text]) => {
    const why = whyOf(line, text);
    return why ? { kind: 'test-machinery' as const, line, why } : [];
  });
}
