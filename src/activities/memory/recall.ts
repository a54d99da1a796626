/** What a prompt gets from memory: the instruction files, and then as many entries as still fit. */

import { entryLine, shortDigest } from '../../memory/entries.ts';
import type { Entry } from '../../protocol/memory.ts';
import { cutEnd, cutMiddle, oneLine, shortList } from '../../protocol/text.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import { RECALL_CAUTION, type Remembered } from '../../spec/prompts/turn.ts';
import { renderTemplate } from '../../spec/template.ts';
import { bareGit } from '../../system/git/repository.ts';
import { gateReports, templateScope } from '../agent/briefing.ts';
import type { StepScope } from '../attempt/scope.ts';
import type { RunMemory } from './run-memory.ts';

const MAX_ENTRIES = 20;
/** What `cutEnd` adds, at most. */
const CUT_NOTE_CHARS = 32;

export async function remembered(scope: StepScope, memory: RunMemory): Promise<Remembered> {
  const { backend, maxChars } = scope.plan.memory;
  const instructions = await instructionsFor(scope, memory);
  const room = maxChars - instructions.length;
  if (backend === 'off' || room <= 0) return { instructions, recalled: [] };
  return { instructions, recalled: (await memory.spare(() => recall(scope, memory, room))) ?? [] };
}

/** As they are in the base, so that no agent can rewrite its own rules. */
async function instructionsFor({ plan, run, env, services, journal }: StepScope, memory: RunMemory) {
  const { instructions: paths, maxChars } = plan.memory;
  const { blobs } = services.store;
  if (paths.length === 0) return '';
  if (memory.record.instructions) return blobs.get<string>(memory.record.instructions);

  const git = bareGit(run.workspace.gitDir, env);
  const texts: string[] = [];
  const missing: string[] = [];
  for (const path of paths) {
    const input = `${run.workspace.base}:${path}\n`;
    const answer = await git.text(['cat-file', '--batch', '--follow-symlinks'], { input });
    const [header] = /^\w+ blob \d+\n/.exec(answer) ?? [];
    if (header) texts.push(`## ${path}\n\n${answer.slice(header.length).replaceAll('\0', '').trim()}`);
    else missing.push(path);
  }
  if (missing.length > 0) {
    const fix = 'Commit it, or correct its path.';
    journal.notice('warning', `memory.instructions: the base has no file ${shortList(missing)}. ${fix}`);
  }
  const whole = texts.join('\n\n');
  const fits = whole.length <= maxChars;
  if (!fits) {
    const fix = 'so they are cut and nothing is recalled. Shorten them, or raise memory.maxChars.';
    journal.notice('warning', `memory.instructions hold ${whole.length} characters, ${fix}`);
  }
  const text = fits ? whole : cutEnd(whole, Math.max(0, maxChars - CUT_NOTE_CHARS));
  if (text) await memory.show([text]);
  memory.note({ instructions: await blobs.put(text) });
  return text;
}

/** The backend is asked again only when the evidence has changed. */
async function recall(scope: StepScope, memory: RunMemory, room: number): Promise<string[]> {
  const { blobs } = scope.services.store;
  const evidence = shortDigest(scope.state.verdicts.map(({ digest }) => digest));
  const last = memory.record.recall;
  const lastLines = async () => (last?.lines ? blobs.get<string[]>(last.lines) : []);
  if (last?.evidence === evidence) return lastLines();

  const query = memory.mask(await queryFor(scope));
  const entries = await memory.spare(() =>
    memory.ask((it) => it.recall(query, 2 * MAX_ENTRIES, scope.run.id)),
  );
  if (!entries) return lastLines();
  const lines = fitting(entries, room);
  if (lines.length > 0) await memory.show([RECALL_CAUTION, ...lines]);
  memory.note({ recall: { evidence, lines: lines.length > 0 ? await blobs.put(lines) : null } });
  return lines;
}

async function queryFor(scope: StepScope): Promise<string> {
  const { plan } = scope;
  const failed = (await gateReports(scope)).filter(
    ({ gate, status }) => status === 'failed' && (gate === 'confirm' || !isHidden(plan.gates[gate])),
  );
  const failures = failed.map(({ failing, feedback }) => failing?.slice(0, 10).join(' ') || feedback);
  return `${oneLine(renderTemplate(plan.goal, templateScope(scope)), 400)}\n${cutMiddle(failures.join('\n'), 600)}`;
}

/** Whole entries only. One that is too long leaves its place to the next. */
export function fitting(entries: Entry[], room: number): string[] {
  const lines: string[] = [];
  let left = room;
  for (const line of entries.map(entryLine)) {
    if (line.length >= left || lines.length === MAX_ENTRIES) continue;
    lines.push(line);
    left -= line.length + 1;
  }
  return lines;
}
