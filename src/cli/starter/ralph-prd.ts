/** A prd.json, or Task Master's tasks.json, becomes a Markdown checklist, for the ready loop that works through one. */
import * as z from 'zod';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { oneLine, shortList } from '../../protocol/text.ts';
import { readWorklist } from '../../spec/items.ts';

/** Tools differ in what they call the list, and in most of a story's fields. */
const LISTS = ['userStories', 'user_stories', 'stories', 'features', 'tasks', 'items'];
const CRITERIA = ['acceptanceCriteria', 'acceptance_criteria', 'acceptance', 'criteria', 'steps'];
const DONE = /^(true|yes|1|done|completed?|passed|passing|closed)$/i;
const OPEN = /^(false|no|0|)$/i;
const DROPPED = /^(cancell?ed|skipped|won'?t[ _-]?(do|fix))$/i;
const PUT_OFF = /^(deferred|blocked|on[ _-]?hold|postponed)$/i;
const NEEDS = ['dependsOn', 'depends_on', 'dependencies'];
const RANKS = ['critical', 'high', 'medium', 'low'];

const word = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform((value) => String(value).trim());
const fieldsSchema = z.looseObject(
  {
    id: word.nullish(),
    title: word.nullish(),
    name: word.nullish(),
    description: word.nullish(),
    priority: word.nullish(),
    status: word.nullish(),
    passes: word.refine((text) => DONE.test(text) || OPEN.test(text), 'must be true or false').nullish(),
    dependsOn: z.array(word, 'must be a list of ids').nullish(),
    subtasks: z.array(z.unknown(), 'must be a list').nullish(),
  },
  'must be an object',
);
type Fields = z.output<typeof fieldsSchema>;

/** These say how to order the work or whether it is done. Any other field is told to the agent. */
const BOOKKEEPING = [
  ...Object.keys(fieldsSchema.shape),
  ...CRITERIA,
  ...NEEDS,
  ...['done', 'completed', 'parentId', 'parentTaskId', 'createdAt', 'updatedAt'],
];

interface Story {
  fields: Fields;
  /** A subtask's starts with its task's, as in `4.2`. */
  id: string;
  state: 'open' | 'done' | 'dropped' | 'put off';
  parent?: Story;
}

export interface Prd {
  checklist: string;
  /** What the whole is for. */
  about: string;
  open: number;
  /** What was left out, and why. */
  notes: string[];
}

/** `tag` names one of Task Master's lists. */
export function fromPrd(text: string, tag?: string): Prd {
  const notes: string[] = [];
  const whole = untagged(parseJson(text), tag, notes);
  const fields = fieldsOf(whole);
  const list = listIn(whole);
  if (!list?.length) throw refusal('it has no stories. List them under "userStories"');
  const all = list
    .map((value, index) => readFields(value, `story ${index + 1}`))
    .toSorted((a, b) => rankOf(a) - rankOf(b))
    .flatMap(withSubtasks);
  const needs = new Map(all.map((story) => [story, needsOf(story, all)]));
  putOffDependents(needs);
  const kept = all.filter(({ state }) => state === 'open' || state === 'done');
  for (const [state, why] of [
    ['dropped', 'as cancelled, so nothing waits for them'],
    ['put off', 'as deferred or blocked, or as depending on what is'],
  ]) {
    const left = all.filter((story) => story.state === state && story.parent?.state !== state);
    const names = left.map(({ id, fields }) => id || oneLine(titleOf(fields), 40));
    if (left.length > 0) notes.push(`These are left out ${why}: ${shortList(names, 20)}.`);
  }

  // A task is done once its subtasks are, so it comes after them.
  const waitsFor = (story: Story) =>
    [...(needs.get(story) ?? []), ...kept.filter(({ parent }) => parent === story)].filter(
      (other) => story.state === 'open' && other.state === 'open',
    );
  const checklist = `${kept.map((story) => box(story, waitsFor(story))).join('\n')}\n`;
  const read = readWorklist(checklist.trim(), 'stories.md');
  if (!read.ok) throw refusal(read.reason);
  const about = [fields.project ?? fields.name, fields.description].filter(Boolean).map(flat).join(': ');
  return { checklist, about, open: read.items.length, notes };
}

function refusal(reason: string): PawlError {
  return new PawlError('bad-request', reason);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw refusal(`it is not valid JSON (${oneLine(messageOf(error), 200)})`);
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return z.record(z.string(), z.unknown()).catch({}).parse(value);
}

function listIn(whole: unknown): unknown[] | undefined {
  const fields = fieldsOf(whole);
  return [whole, ...LISTS.map((key) => fields[key])].find(Array.isArray);
}

/** Task Master keeps a list under each tag, as in `{"master": {"tasks": […]}}`. */
function untagged(whole: unknown, wanted: string | undefined, notes: string[]): unknown {
  const fields = listIn(whole) ? {} : fieldsOf(whole);
  const tags = Object.keys(fields).filter((key) => listIn(fieldsOf(fields[key]).tasks)?.length);
  const tag = wanted ?? (tags.includes('master') ? 'master' : tags.length === 1 ? tags[0] : undefined);
  if (tags.length === 0 && wanted === undefined) return whole;
  if (tags.length === 0) throw refusal('it has no tags. Leave --tag out');
  if (tag === undefined || !tags.includes(tag))
    throw refusal(`its tasks are under the tags ${shortList(tags, 20)}. Choose one with --tag`);
  const others = tags.filter((each) => each !== tag);
  if (others.length > 0)
    notes.push(`These are the tasks of the tag ${tag}. --tag takes another: ${shortList(others, 20)}.`);
  return fields[tag];
}

function readFields(value: unknown, name: string): Fields {
  const { data, error } = fieldsSchema.safeParse(typeof value === 'string' ? { title: value } : value);
  const [issue] = error?.issues ?? [];
  if (issue)
    throw refusal(`${issue.path[0] ? `"${String(issue.path[0])}" of ` : ''}${name} ${issue.message}`);
  if (!data || !titleOf(data)) throw refusal(`${name} has no "title" or "description"`);
  return data;
}

function withSubtasks(fields: Fields, index: number): Story[] {
  const id = idOf(fields.id ?? '') || (fields.subtasks?.length ? `task-${index + 1}` : '');
  const parent: Story = { fields, id, state: stateOf(fields) };
  const subtasks = (fields.subtasks ?? []).map((value, at): Story => {
    const own = readFields(value, `subtask ${at + 1} of the story ${id}`);
    const given = idOf(own.id || at + 1);
    const state = parent.state === 'open' ? stateOf(own) : parent.state;
    return { fields: own, id: given.startsWith(`${id}.`) ? given : `${id}.${given}`, state, parent };
  });
  return [parent, ...subtasks];
}

/** In a checklist, a colon ends an id and a comma parts two. */
function idOf(written: unknown): string {
  return flat(written)
    .replace(/:(?=\s|$)|,/g, ';')
    .replace(/\*\*|`/g, '');
}

function stateOf({ passes, done, completed, status }: Fields): Story['state'] {
  if (DROPPED.test(status ?? '')) return 'dropped';
  if (DONE.test(String(passes ?? done ?? completed ?? status))) return 'done';
  return PUT_OFF.test(status ?? '') ? 'put off' : 'open';
}

/** A subtask's bare id means a subtask of the same task, if there is one. It also waits for what its task does. */
function needsOf(story: Story, all: Story[]): Story[] {
  const { fields, parent, state } = story;
  if (state !== 'open') return [];
  const own = NEEDS.flatMap((key) => fields[key] ?? [])
    .map(idOf)
    .filter(Boolean)
    .flatMap((id) => {
      const sibling = parent && all.find((other) => other !== story && other.id === `${parent.id}.${id}`);
      const named = sibling ? [sibling] : all.filter((other) => other.id === id);
      if (named.length > 0) return named;
      const name = story.id || `"${oneLine(titleOf(fields), 60)}"`;
      throw refusal(`the story ${name} depends on ${oneLine(id, 60)}, which is no story's id. Correct it`);
    });
  const inherited = parent ? needsOf(parent, all).filter((other) => other.parent !== parent) : [];
  return [...new Set([...own, ...inherited])].filter((other) => other !== parent);
}

function putOffDependents(needs: Map<Story, Story[]>): void {
  for (let changed = true; changed; ) {
    changed = false;
    for (const [story, others] of needs) {
      const waits = [story.parent, ...others].some((other) => other?.state === 'put off');
      if (!waits || story.state === 'put off' || (story.state !== 'open' && !story.parent)) continue;
      story.state = 'put off';
      changed = true;
    }
  }
}

function rankOf({ priority }: Fields): number {
  const named = RANKS.indexOf(priority?.toLowerCase() ?? '');
  return named === -1
    ? Number(/(^-)?\d+(\.\d+)?/.exec(priority ?? '')?.[0] ?? Number.MAX_SAFE_INTEGER)
    : named;
}

function titleOf({ title, name, description }: Fields): string {
  return flat(title || name || description || '');
}

function box({ fields, id, state, parent }: Story, waitsFor: Story[]): string {
  const title = titleOf(fields);
  const description = flat(fields.description ?? '');
  const criteria = CRITERIA.flatMap((key) => fields[key] ?? []).map(flat);
  const others = Object.entries(fields).filter(
    ([key, value]) => !BOOKKEEPING.includes(key) && value && flat(value),
  );
  const details = [
    ...(waitsFor.length > 0
      ? [`dependsOn: ${[...new Set(waitsFor)].map((each) => each.id).join(', ')}`]
      : []),
    ...(description && description !== title ? [`Story: ${description}`] : []),
    ...criteria.filter(Boolean).map((criterion) => `Criterion: ${criterion}`),
    ...others.map(([key, value]) => `${flat(key)}: ${flat(value)}`),
  ];
  const heading = `- [${state === 'done' ? 'x' : ' '}] ${id ? `${id}: ` : ''}${title}`;
  return [heading, ...details.map((line) => `  - ${line}`)]
    .map((line) => (parent ? `  ${line}` : line))
    .join('\n');
}

/** On one line behind a label, no text can start a box, a comment or a code block of its own. */
function flat(value: unknown): string {
  if (Array.isArray(value)) return value.map(flat).join('; ');
  return (typeof value === 'string' ? value : JSON.stringify(value)).replace(/\s+/g, ' ').trim();
}
