/** A prd.json becomes a Markdown checklist, for the ready loop that works through one. */
import * as z from 'zod';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { oneLine } from '../../protocol/text.ts';

/** Tools differ in what they call the list, and in most of a story's fields. */
const LISTS = ['userStories', 'user_stories', 'stories', 'features', 'tasks', 'items'];
const CRITERIA = ['acceptanceCriteria', 'acceptance_criteria', 'acceptance', 'criteria', 'steps'];
const DONE = /^(true|yes|1|done|completed?|passed|passing|closed)$/i;
const OPEN = /^(false|no|0|)$/i;
const DROPPED = /^(cancell?ed|skipped|won'?t[ _-]?(do|fix))$/i;
const NEEDS = ['dependsOn', 'depends_on', 'dependencies'];
const RANKS = ['critical', 'high', 'medium', 'low'];

const word = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform((value) => String(value).trim());
const storySchema = z.looseObject(
  {
    id: word.nullish(),
    title: word.nullish(),
    name: word.nullish(),
    description: word.nullish(),
    priority: word.nullish(),
    status: word.nullish(),
    passes: word.refine((text) => DONE.test(text) || OPEN.test(text), 'must be true or false').nullish(),
    dependsOn: z.array(word, 'must be a list of ids').nullish(),
  },
  'must be an object',
);
type Story = z.output<typeof storySchema>;

/** These say how to order the work or whether it is done. Any other field is told to the agent. */
const BOOKKEEPING = [...Object.keys(storySchema.shape), ...CRITERIA, 'done', 'completed'];

export interface Prd {
  checklist: string;
  /** What the whole is for. */
  about: string;
  open: number;
}

export function fromPrd(text: string): Prd {
  const whole = parseJson(text);
  const fields = z.record(z.string(), z.unknown()).catch({}).parse(whole);
  const list = [whole, ...LISTS.map((key) => fields[key])].find(Array.isArray);
  if (!list?.length) throw refusal('it has no stories. List them under "userStories"');
  const stories = inOrder(list.map(readStory).filter(({ status }) => !DROPPED.test(status ?? '')));
  const about = [fields.project ?? fields.name, fields.description].filter(Boolean).map(flat).join(': ');
  return {
    checklist: `${stories.map(box).join('\n')}\n`,
    about,
    open: stories.filter((story) => !isDone(story)).length,
  };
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

function readStory(value: unknown, index: number): Story {
  const { data, error } = storySchema.safeParse(typeof value === 'string' ? { title: value } : value);
  const [issue] = error?.issues ?? [];
  if (issue)
    throw refusal(
      `${issue.path[0] ? `"${String(issue.path[0])}" of ` : ''}story ${index + 1} ${issue.message}`,
    );
  if (!data || !titleOf(data)) throw refusal(`story ${index + 1} has no "title" or "description"`);
  return data;
}

/** By priority and then as written, but each after those that it depends on. */
function inOrder(stories: Story[]): Story[] {
  const ordered = new Set<Story>();
  const visit = (story: Story, waiting: Story[]) => {
    if (waiting.includes(story)) throw refusal(`the story ${story.id} depends on itself`);
    if (ordered.has(story)) return;
    const needed = NEEDS.flatMap((key) => story[key] ?? []).map(flat);
    for (const other of stories.filter(({ id }) => id && needed.includes(id)))
      visit(other, [...waiting, story]);
    ordered.add(story);
  };
  for (const story of stories.toSorted((a, b) => rankOf(a) - rankOf(b))) visit(story, []);
  return [...ordered];
}

function rankOf({ priority }: Story): number {
  const named = RANKS.indexOf(priority?.toLowerCase() ?? '');
  return named === -1
    ? Number(/(^-)?\d+(\.\d+)?/.exec(priority ?? '')?.[0] ?? Number.MAX_SAFE_INTEGER)
    : named;
}

function isDone({ passes, done, completed, status }: Story): boolean {
  return DONE.test(String(passes ?? done ?? completed ?? status));
}

function titleOf({ title, name, description }: Story): string {
  return flat(title || name || description || '');
}

function box(story: Story): string {
  const title = titleOf(story);
  const description = flat(story.description ?? '');
  const criteria = CRITERIA.flatMap((key) => story[key] ?? []).map(flat);
  const others = Object.entries(story).filter(
    ([key, value]) => !BOOKKEEPING.includes(key) && value && flat(value),
  );
  const details = [
    ...(description && description !== title ? [`Story: ${description}`] : []),
    ...criteria.filter(Boolean).map((criterion) => `Criterion: ${criterion}`),
    ...others.map(([key, value]) => `${flat(key)}: ${flat(value)}`),
  ];
  const heading = `- [${isDone(story) ? 'x' : ' '}] ${story.id ? `${flat(story.id)}: ` : ''}${title}`;
  return [heading, ...details.map((line) => `  - ${line}`)].join('\n');
}

/** On one line behind a label, no text can start a box, a comment or a code block of its own. */
function flat(value: unknown): string {
  if (Array.isArray(value)) return value.map(flat).join('; ');
  return (typeof value === 'string' ? value : JSON.stringify(value)).replace(/\s+/g, ' ').trim();
}
