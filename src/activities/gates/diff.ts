/** The `diff` gate: the shape of the changes against the base. */
import { plural, shortList } from '../../protocol/text.ts';
import { globMatcher } from '../../spec/globs.ts';
import { changedFiles } from '../../system/git/changes.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';

export async function checkDiff({ attempt, gate, clean }: Checking<'diff'>): Promise<Check> {
  const { workspace, state } = attempt;
  const { git, base, commit } = await workspace.work((clean ?? state.position).commit);
  const files = await changedFiles(git, base, commit);
  const paths = files.map(({ path }) => path);
  if (files.length === 0) return { evidence: plainEvidence(gate, 'failed', 'nothing has changed') };

  const lines = files.reduce((sum, { added, removed }) => sum + (added ?? 0) + (removed ?? 0), 0);
  const { maxFiles = Number.POSITIVE_INFINITY, maxLines = Number.POSITIVE_INFINITY } = gate;
  const exceptions = gate.touches.filter((glob) => glob.startsWith('!'));
  const untouched = gate.touches.filter(
    (glob) => !glob.startsWith('!') && !paths.some(globMatcher([glob, ...exceptions])),
  );
  const objections = [
    untouched.length > 0 && `no change matches ${shortList(untouched)}`,
    files.length > maxFiles && `at most ${plural(maxFiles, 'file')} may change`,
    lines > maxLines && `at most ${plural(maxLines, 'line')} may change`,
  ].filter(Boolean);
  const summary = [
    `${plural(files.length, 'file')} and ${plural(lines, 'line')} changed`,
    ...objections,
  ].join('; ');
  if (objections.length === 0) return { evidence: plainEvidence(gate, 'passed', summary) };
  return { evidence: plainEvidence(gate, 'failed', summary, `Changed: ${shortList(paths, 50)}`) };
}
