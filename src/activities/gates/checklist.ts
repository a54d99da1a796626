/** The `checklist` gate: an item's own box must be ticked or, in any other run, no box may be open. */
import { posix } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { cutEnd, oneLine, plural } from '../../protocol/text.ts';
import type { BoxPlace } from '../../protocol/workflow.ts';
import { type Checklist, inSections, readChecklist } from '../../spec/checklist.ts';
import { decodeText } from '../../spec/encoding.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';
import { bytesWithin } from './reading.ts';

type Finding = { passed: boolean; summary: string; feedback?: string };

export function checkChecklist({ attempt, gate, workdir }: Checking<'checklist'>): Check {
  const answer = ({ passed, summary, feedback = '' }: Finding) => ({
    evidence: plainEvidence(
      gate,
      passed ? 'passed' : 'failed',
      attempt.mask(`${gate.file}: ${summary}`),
      cutEnd(attempt.mask(feedback), 4000),
    ),
  });
  const read = bytesWithin(workdir, gate.file);
  if (!read.ok) return answer({ passed: false, summary: read.reason });
  let text: string;
  try {
    text = decodeText(read.bytes);
  } catch (error) {
    return answer({ passed: false, summary: 'it cannot be read', feedback: messageOf(error) });
  }
  const { box } = attempt.run;
  const isOwn = box?.file !== undefined && posix.normalize(box.file) === posix.normalize(gate.file);
  return answer(isOwn ? ownBox(readChecklist(text), box) : openBoxes(readChecklist(text), gate.sections));
}

export function ownBox({ boxes }: Checklist, { title, twin }: BoxPlace): Finding {
  const box = boxes.find((each) => each.title === title && each.twin === twin);
  if (box?.state === 'ticked') return { passed: true, summary: "the item's box is ticked" };
  const advice = 'When the item is done, put an x in its box. Leave its wording and its place as they were.';
  return box
    ? { passed: false, summary: `the item's box, on line ${box.line}, is not ticked`, feedback: advice }
    : { passed: false, summary: "the item's box is gone", feedback: `It was: ${title}\n${advice}` };
}

export function openBoxes(checklist: Checklist, sections: string[] | undefined): Finding {
  const { boxes, unknown } = inSections(checklist, sections);
  // A section that is gone has no open box, and that must not pass for done.
  const missing = unknown.find((entry) => !entry.startsWith('!'));
  if (missing) return { passed: false, summary: `it has no heading "${oneLine(missing, 100)}"` };
  const open = boxes.filter(({ state }) => state === 'open');
  if (open.length === 0) return { passed: true, summary: 'no box is open' };
  const feedback = open.map(({ line, title }) => `line ${line}: ${oneLine(title, 200)}`).join('\n');
  return { passed: false, summary: `${plural(open.length, 'item')} open`, feedback };
}
