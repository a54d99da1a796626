/** What is retained of finished turns: the agent's new notes, and what it tried and how the gates answered. */

import type { Entry } from '../../protocol/memory.ts';
import { cutEnd, cutMiddle, oneLine, shortList } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { Plan } from '../../spec/plan.ts';
import { headline, isHidden } from '../../spec/prompts/evidence.ts';
import { readsUntrusted, renderTemplate } from '../../spec/template.ts';
import { type Blobs, storedFile } from '../../store/blobs.ts';
import { gateOf, type StepRecord } from '../../store/steps.ts';
import { readable } from '../../system/git/git.ts';
import { bareGit } from '../../system/git/repository.ts';
import type { Echoes, Holder, RunMemory } from './run-memory.ts';

const MAX_NOTES_A_TURN = 30;
const MAX_NOTES_CHARS = 200_000;
/** After an outage, only so many of the turns that it missed are made up for. */
const MAX_TURNS = 10;

/** How a run ended, and where that left its files. */
export interface End {
  succeeded: boolean;
  position?: Position | null;
}

/** Retains the turns up to `lastTurn` that are not yet retained. It reads only the store and git, so any host can. `run` took them. */
export async function retainTurns(
  memory: RunMemory,
  lastTurn: number,
  end?: End,
  run = memory.holder.run,
): Promise<void> {
  const { services } = memory.holder;
  const { turn: doneTurn = 0, lease: doneLease = 0 } = memory.record.retained ?? {};
  // A Reset in Temporal takes a run back to turns that it has had, under later leases.
  const from = Math.max(1, Math.min(doneTurn + 1, lastTurn), lastTurn - MAX_TURNS + 1);
  const steps = await services.store.steps.since(run.id, from);
  const entries: Entry[] = [];
  let retained: { turn: number; lease: number } | undefined;
  for (let turn = from; turn <= lastTurn; turn++) {
    // A rerun has copies of its first run's steps, which that run has retained.
    const own = steps.filter(({ state, startedAt }) => state.turn === turn && startedAt >= run.startedAt);
    const lease = own.at(-1)?.lease ?? 0;
    if (lease <= doneLease) continue;
    const rolledBack = steps.find(({ state }) => state.turn === turn + 1)?.state.rolledBack ?? false;
    const left = turn === lastTurn ? end?.position : undefined;
    for (const draft of await draftsOf(memory, own, rolledBack, left))
      entries.push(memory.entry({ ...draft, turn, succeeded: end?.succeeded }));
    retained = { turn, lease };
  }
  if (entries.length > 0) await memory.ask((it) => it.retain(entries));
  if (retained) memory.note({ retained });
}

async function draftsOf(memory: RunMemory, steps: StepRecord[], rolledBack: boolean, left?: Position | null) {
  const { services, run, plan } = memory.holder;
  const work = steps.filter(({ state }) => state.next.kind === 'step');
  const before = work[0]?.state.position;
  // An agent that was stopped has no outcome, and its work is what the run ended with.
  const reached = work.map(({ outcome }) => (outcome && 'position' in outcome ? outcome.position : left));
  const after = reached.findLast(Boolean);
  if (!before || !after) return [];

  const echoes = await memory.echoes();
  const notesAt = async ({ files }: Position) =>
    splitNotes(memory.mask(await notesIn(services.store.blobs, files)));
  const old = new Set((await notesAt(before)).map(({ text }) => text));
  const notes = (await notesAt(after))
    .filter(({ text }) => !old.has(text))
    .slice(-MAX_NOTES_A_TURN)
    .map(({ heading, text }) => ({ heading, text: echoes.without(text) }))
    .filter(({ text }) => text !== '')
    .map(({ heading, text }) => ({ kind: 'note' as const, text: heading ? `${heading}: ${text}` : text }));

  const diff = ['diff-tree', '-r', '-z', '--name-only', before.tree, after.tree];
  const changed =
    before.tree === after.tree ? [] : await bareGit(run.workspace.gitDir, memory.env).fields(diff);
  const gates = steps.flatMap((step) => answerOf(plan, step));
  const words = wordsOf(work, echoes, run.scripted ? 'A scripted agent' : 'The agent');
  if (changed.length + gates.length + words.length === 0) return notes;
  const record = [
    subjectOf(memory.holder),
    ...words,
    changed.length > 0
      ? `It changed ${oneLine(shortList(changed.map(readable)), 300)}.`
      : 'It changed no file.',
    gates.length > 0 && `Gates: ${cutEnd(gates.join('; '), 800)}.`,
    rolledBack && 'The turn was rolled back.',
  ];
  return [...notes, { kind: 'attempt' as const, text: record.filter(Boolean).join(' ') }];
}

/** A record must say what it was for, if the goal is not always the same. An outsider's words are not passed on. */
export function subjectOf({ plan, run }: Pick<Holder, 'plan' | 'run'>): string | false {
  const { inputs, item, lastSuccess, untrusted } = run;
  if (!plan.goal.includes('{{') && plan.memory.scope === 'loop') return false;
  if (untrusted && readsUntrusted(plan.goal, untrusted)) return false;
  const steps = Object.fromEntries(plan.steps.map(({ name }) => [name, { output: '' }]));
  return `The goal: "${oneLine(renderTemplate(plan.goal, { inputs, item, lastSuccess, steps, turn: 1 }), 160)}"`;
}

function wordsOf(work: StepRecord[], echoes: Echoes, who: string): string[] {
  const quote = (verb: string, text: string | undefined) => {
    const own = echoes.without(oneLine(text ?? '', 500));
    return own ? [`${who} ${verb}: "${own}"`] : [];
  };
  return [
    ...quote('said', work.findLast(({ said }) => said)?.said),
    ...quote('needed a person', work.at(-1)?.agentDone?.blocked),
  ];
}

/** Of a hidden gate not even the name. */
function answerOf(plan: Plan, step: StepRecord): string[] {
  const { evidence, confirmation } = step;
  const gate = gateOf(step)?.index;
  if (!evidence || (gate === undefined ? evidence.status === 'passed' : isHidden(plan.gates[gate])))
    return [];
  const { status, failing = confirmation?.doubts.map(({ summary }) => summary) ?? [], feedback } = evidence;
  const why = failing.length > 0 ? shortList(failing) : cutMiddle(feedback, 200);
  const detail = status === 'failed' && why ? `: ${oneLine(why, 300)}` : '';
  return [headline(plan, { gate: gate ?? 'confirm', ...evidence }) + detail];
}

async function notesIn(blobs: Blobs, files: string | null): Promise<string> {
  return cutEnd((await storedFile(blobs, files, 'NOTES.md'))?.toString() ?? '', MAX_NOTES_CHARS);
}

// Splits NOTES.md into notes that can stand alone: its paragraphs, and the items of its lists.

export interface Note {
  /** The heading that it stands under, if that says anything. */
  heading?: string;
  text: string;
}

const HEADING = /^#{1,6}\s+(.*)/;
const EMPTY_HEADING = /^((working|my)\s+)?notes?\b|^turn\s+\d+\W*$/i;
const ITEM = /^([-*+]|\d+[.)])\s+/;
const FENCE = /^\s*(```|~~~)/;

export function splitNotes(markdown: string): Note[] {
  const notes: Note[] = [];
  let heading: string | undefined;
  let open: Note | undefined;
  let [fenced, afterGap] = [false, false];
  for (const line of markdown.split(/\r?\n/)) {
    const [, title] = (!fenced && HEADING.exec(line)) || [];
    const isGap = !fenced && line.trim() === '';
    if (title !== undefined) {
      heading = EMPTY_HEADING.test(title) ? undefined : title.slice(0, 80).replace(/[\s:]+$/, '');
      open = undefined;
    } else if (!isGap) {
      // Code and indented lines belong to what comes before them.
      const follows = fenced || FENCE.test(line) || /^\s/.test(line) || !(afterGap || ITEM.test(line));
      if (open && follows) open.text += `${afterGap ? '\n' : ''}\n${line}`;
      else {
        open = { heading, text: line.replace(ITEM, '') };
        notes.push(open);
      }
    }
    afterGap = isGap;
    if (FENCE.test(line)) fenced = !fenced;
  }
  return notes.filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}
