/** Turns what the probes wrote into tests, whose names are the same in any checkout. */
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { unlessThrown } from '../../protocol/errors.ts';
import { plainText } from '../../protocol/text.ts';
import { RUNNERS } from '../index.ts';
import { SEPARATOR, type TestResult, testResult } from './test-result.ts';

const MAX_BYTES = 256 * 2 ** 20;

const text = z.string().optional();
const lineSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('begin'), runner: z.string(), cwd: z.string(), file: text }),
  z.object({
    /** A group is a file, package or suite that has no tests to show. */
    kind: z.enum(['test', 'group']),
    file: text,
    /** Where it belongs, when its file is not known. */
    scope: text,
    titles: z.array(z.string()).default([]),
    status: z.enum(['passed', 'failed', 'skipped']),
    message: text,
    /** The group may hold no tests even when it works. */
    empty: z.boolean().optional(),
  }),
  z.object({ kind: z.literal('end'), code: z.number() }),
]);

type Line = z.infer<typeof lineSchema>;
type Clean = (text: string) => string;

/** Which result counts, of a test that a command runs twice. */
const WEIGHT = { skipped: 0, passed: 1, failed: 2 };

/** Each file in `folder` is one process's record. Undefined if there is none. */
export function readRecords(folder: string, root: string, mask: Clean): TestResult[] | undefined {
  const records = filesIn(folder).map(linesOf);
  if (!records.some(([first]) => first?.kind === 'begin')) return undefined;
  const roots = [...new Set([existsSync(root) ? realpathSync(root) : root, root])];
  const clean: Clean = (text) =>
    mask(
      plainText(roots.reduce((rest, each) => rest.replaceAll(`${each}/`, '').replaceAll(each, '.'), text)),
    );

  const tests = new Map<string, TestResult>();
  for (const record of records) {
    const counts = new Map<string, number>();
    for (const test of testsOf(record, clean)) {
      const count = test.placeholder ? 0 : (counts.get(test.name) ?? 0) + 1;
      if (count > 0) counts.set(test.name, count);
      const key = `${test.name}\0${count}`;
      const other = tests.get(key);
      if (!other || WEIGHT[test.status] > WEIGHT[other.status]) tests.set(key, test);
    }
  }
  // Files run side by side, so only a sorted list is the same each time.
  return [...tests].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, test]) => test);
}

/** The command could write there too, so only plain files are read, and only so much. */
function filesIn(folder: string): string[] {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  let bytes = 0;
  return readdirSync(folder)
    .map((name) => join(folder, name))
    .filter((path) => {
      const stats = lstatSync(path);
      bytes += stats.size;
      return stats.isFile() && bytes <= MAX_BYTES;
    });
}

/** A process that was killed may leave half a line. */
function linesOf(path: string): Line[] {
  return readFileSync(path, 'utf8')
    .split('\n')
    .flatMap((line) => unlessThrown(() => lineSchema.parse(JSON.parse(line))) ?? []);
}

function testsOf([begin, ...lines]: Line[], clean: Clean): TestResult[] {
  if (begin?.kind !== 'begin') return [];
  const { separator = SEPARATOR } = RUNNERS.find(({ name }) => name === begin.runner) ?? {};
  const whole = clean(begin.file ?? `${begin.runner} in ${begin.cwd}`);

  const tests = lines.flatMap((line) => {
    if (line.kind !== 'test' && line.kind !== 'group') return [];
    const file = line.file && clean(line.file);
    const scope = file ?? (line.scope && clean(line.scope));
    const name = [scope ?? whole, ...line.titles.map(clean)].join(separator);
    const placeholder = line.kind === 'group';
    const test = testResult(name, line.status, { message: clean(line.message ?? ''), placeholder });
    if (file && !file.startsWith('/')) test.file = file;
    if (placeholder && scope && !line.empty) test.standsFor = name;
    return test;
  });

  const end = lines.find((line) => line.kind === 'end');
  if (end && (end.code === 0 || tests.some(({ status }) => status === 'failed'))) return tests;
  const name = `${whole} (${end ? 'failed outside its tests' : 'ended before its tests did'})`;
  return [...tests, { name, status: 'failed', placeholder: true, unfinished: true }];
}
