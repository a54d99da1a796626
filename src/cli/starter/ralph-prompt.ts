/** A Ralph loop gives one prompt to a new conversation, again and again, until the agent says that it is done. */

import { parseDocument, Scalar } from 'yaml';
import { PawlError } from '../../protocol/errors.ts';
import { escapeTemplate, isTemplate } from '../../spec/template.ts';
import type { Starter } from './catalogue.ts';

const USUAL_TURNS = 20;
const FRONT_MATTER = /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)/s;
const SETTINGS = [
  'max_iterations',
  'maxIterations',
  'completion_promise',
  'iteration',
  'name',
  'description',
];

const SPEC = `description: Imported from a Ralph prompt

goal: The prompt

agent:
  runtime: &agent claude
  # As in Ralph, each turn is a new conversation.
  session: fresh

workspace:
  setup: &setup npm ci

# These end the loop, and no phrase of the agent's does.
verification:
  - name: tests
    run: &test npm test
  - name: finished
    judge: |
      The goal may ask for one task at a time. Pass the work only if no task is left, in the
      goal or in the plans that it names, and the code bears out what is marked as done. What
      a plan puts off, as under "Deferred", is not left, unless this work moved it there.
    agent: &reviewer codex

stop:
  maxTurns: ${USUAL_TURNS}
`;

/** `path` is from the repository's root. */
export interface NamedPlan {
  path: string;
  sections?: string[];
  notes: string[];
}

/** `openPlan` gives a file that the prompt names, if that is a checklist with work left. */
export function fromPrompt(
  text: string,
  openPlan: (named: string) => NamedPlan | undefined,
): Omit<Starter, 'name'> {
  const { settings, body } = splitFrontMatter(text);
  if (body === '') throw new PawlError('bad-request', 'it holds no prompt');
  const document = parseDocument(SPEC);
  const notes: string[] = [];
  document.set('goal', Object.assign(new Scalar(`${asText(body)}\n`), { type: Scalar.BLOCK_LITERAL }));

  const turns = Number(settings.max_iterations ?? settings.maxIterations);
  if (Number.isInteger(turns) && turns > 0) document.setIn(['stop', 'maxTurns'], turns);
  else notes.push(`A run stops after ${USUAL_TURNS} turns. stop.maxTurns changes that.`);
  if (settings.completion_promise || /<promise>/i.test(body))
    notes.push(
      "The completion promise ends nothing here: the gates do. You can take it out of the spec's goal.",
    );

  const plans = body.match(/[\w@./-]+\.md\b/g)?.flatMap((named) => openPlan(named) ?? []) ?? [];
  for (const plan of new Map(plans.map((each) => [each.path, each])).values()) {
    const gate = { name: `${plan.path} has no open box`, checklist: plan.path, sections: plan.sections };
    document.addIn(['verification'], document.createNode(gate));
    notes.push(...plan.notes);
  }
  return { document, files: {}, notes };
}

/** A prompt may also just start with a rule, and have another further down. */
function splitFrontMatter(text: string): { settings: Record<string, unknown>; body: string } {
  const [block = '', yaml = ''] = FRONT_MATTER.exec(text) ?? [];
  const parsed = parseDocument(yaml);
  const isFrontMatter = parsed.errors.length === 0 && SETTINGS.some((key) => parsed.has(key));
  const body = (isFrontMatter ? text.slice(block.length) : text).replace(/^\s*\n/, '').trimEnd();
  return {
    settings: isFrontMatter ? Object.fromEntries(SETTINGS.map((key) => [key, parsed.get(key)])) : {},
    body,
  };
}

function asText(text: string): string {
  if (!isTemplate(text)) return text;
  return text.includes('endraw') ? escapeTemplate(text) : `{% raw %}${text}\n{% endraw %}`;
}
