/**
 * A `run` gate's test report, which fails a suite that exits 0 because it was made smaller. It is one
 * file, or a glob whose matches are read as one.
 */

import { lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isForeign, parseReport } from '../../ecosystems/reports/index.ts';
import { compareTests } from '../../ecosystems/runners/compare.ts';
import type { Report, TestResult } from '../../ecosystems/runners/test-result.ts';
import { plural, shortList } from '../../protocol/text.ts';
import { decodeOutput } from '../../spec/encoding.ts';
import { globMatcher } from '../../spec/globs.ts';
import { entriesOf } from '../redirect/files.ts';
import type { Workdir } from '../workspace/workspace.ts';
import type { Checking } from './check.ts';
import { bytesWithin, fileWithin } from './reading.ts';
import { baselineTests } from './tests.ts';

export interface ReportFinding {
  summary: string;
  /** Each fails the gate, whatever the command exited with. */
  objections: string[];
  /** So does this, unless the failures are known ones. */
  failures?: string;
}

const MAX_NAMES = 30;

export async function judgeReport(
  { attempt, gate }: Checking<'run'>,
  report: Report,
): Promise<ReportFinding> {
  const path = gate.report;
  if (!report.ok) {
    const message = `The gate ${gate.name} left no usable report at the baseline, so Pawl cannot tell if a test goes missing later.`;
    if (attempt.state.turn === 0) attempt.journal.notice('warning', message);
    return {
      summary: 'no usable report',
      objections: [`The report ${path} cannot be used: ${report.reason}`],
    };
  }

  const { tests } = report;
  const baseline = attempt.state.turn > 0 ? await baselineTests(attempt, gate) : undefined;
  const { missing, newlySkipped } = compareTests(baseline ?? [], tests);
  const failed = tests.filter(({ status }) => status === 'failed').length;
  const passed = tests.filter(({ status, placeholder }) => status === 'passed' && !placeholder).length;
  const objections = [
    missing.length > 0 &&
      `Tests of the baseline that are now missing: ${shortList(missing, MAX_NAMES)}. Put them back.`,
    newlySkipped.length > 0 &&
      `Tests that ran at the baseline and are now skipped: ${shortList(newlySkipped, MAX_NAMES)}. Make them run.`,
    passed + failed === 0 && `The report ${path} lists no test that ran.`,
  ];
  const counts = [
    `${plural(passed, 'test')} passed`,
    failed > 0 && `${failed} failed`,
    missing.length > 0 && `missing: ${shortList(missing, 3)}`,
    newlySkipped.length > 0 && `newly skipped: ${shortList(newlySkipped, 3)}`,
  ];
  return {
    summary: counts.filter(Boolean).join(', '),
    objections: objections.flatMap((objection) => objection || []),
    failures: failed > 0 ? `The report ${path} lists ${plural(failed, 'failure')}.` : undefined,
  };
}

const WILDCARD = /[*?[{]/;
const NOT_SEARCHED = ['.git', 'node_modules'];
const MAX_CHARS = 128 * 2 ** 20;

/** Clears away what earlier executions left. Gives a function that reads what the next one writes. */
export async function expectReport(
  { attempt, clean }: Checking,
  workdir: Workdir,
  path: string,
): Promise<() => Report> {
  let chars = 0;
  const read = (file: string): Report => {
    const found = bytesWithin(workdir, file);
    if (!found.ok) return found;
    // A test's output, quoted in a report, may hold any bytes.
    const text = decodeOutput(found.bytes);
    chars += text.length;
    if (chars > MAX_CHARS) return { ok: false, reason: 'the reports are over 128 MB together' };
    return parseReport(attempt.mask(text.replaceAll(`${workdir.root}/`, '')));
  };
  const remove = (file: string) => {
    const within = fileWithin(workdir, file);
    if (within) rmSync(within, { recursive: true, force: true });
  };
  if (!WILDCARD.test(path)) {
    remove(path);
    return () => read(path);
  }

  // A glob may also match the project's own files. Those stay, and count only if the command writes them.
  const old = matching(workdir, path);
  const { commit } = clean ?? attempt.state.position;
  const listing =
    old.length > 0 && (await attempt.workspace.worktree.repo.text(['ls-tree', '-rz', '--name-only', commit]));
  const tracked = new Set(listing ? listing.split('\0') : []);
  for (const file of old) if (!tracked.has(file) && !isForeign(read(file))) remove(file);
  const changedAt = (file: string) => lstatSync(join(workdir.root, file), { throwIfNoEntry: false })?.ctimeMs;
  const stamps = new Map(old.map((file) => [file, changedAt(file)]));

  return () => {
    chars = 0;
    const lists: TestResult[][] = [];
    for (const file of matching(workdir, path).filter((each) => stamps.get(each) !== changedAt(each))) {
      const report = read(file);
      if (report.ok) lists.push(report.tests);
      else if (!isForeign(report)) return { ok: false, reason: `${file} matches it, and ${report.reason}` };
    }
    return lists.length > 0
      ? { ok: true, tests: lists.flat() }
      : { ok: false, reason: 'the command wrote no JUnit or TAP file that matches it' };
  };
}

/** Goes only where the glob can lead, and follows no link. */
function matching({ root }: Workdir, glob: string): string[] {
  const matches = globMatcher([glob]);
  const parts = glob.split('/');
  const fixed = parts.findIndex((part) => WILDCARD.test(part));
  const maxDepth = glob.includes('**') ? Number.POSITIVE_INFINITY : parts.length - 1;
  const search = (folder: string, depth: number): string[] =>
    entriesOf(join(root, folder)).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) return entry.isFile() && matches(path) ? path : [];
      const leads = depth < fixed ? entry.name === parts[depth] : !NOT_SEARCHED.includes(entry.name);
      return leads && depth < maxDepth ? search(path, depth + 1) : [];
    });
  return search('', 0).sort();
}
