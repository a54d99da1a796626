/** A commit's title: the agent's own words where they say what changed, and otherwise the files. */
import { posix } from 'node:path';
import { MASKED, type Mask } from '../../protocol/secrets.ts';
import { oneLine, plural } from '../../protocol/text.ts';

const MAX_TITLE_CHARS = 72;
/** An agent that has not said what it did by then is speaking of something else. */
const OPENING_SENTENCES = 4;

/** Each as an order, and as a report. */
const VERBS = new Map(
  `add:added adjust:adjusted allow:allowed avoid:avoided build:built bump:bumped cache:cached change:changed
  clean:cleaned convert:converted correct:corrected cover:covered create:created delete:deleted disable:disabled
  document:documented drop:dropped enable:enabled export:exported expose:exposed extend:extended extract:extracted
  fix:fixed format:formatted guard:guarded handle:handled implement:implemented improve:improved inline:inlined
  introduce:introduced make:made migrate:migrated move:moved optimize:optimized optimise:optimised pin:pinned
  port:ported prevent:prevented reduce:reduced refactor:refactored reject:rejected remove:removed rename:renamed
  reorder:reordered repair:repaired replace:replaced restore:restored return:returned revert:reverted
  rework:reworked rewrite:rewrote set:set simplify:simplified sort:sorted speed:sped split:split support:supported
  swap:swapped switch:switched update:updated upgrade:upgraded use:used validate:validated wrap:wrapped write:wrote`
    .split(/\s+/)
    .map((pair) => pair.split(':').reverse() as [string, string]),
)
  .set('written', 'write')
  .set('rewritten', 'rewrite');
const ORDERS = new Set(VERBS.values());
const CONVENTIONAL = /^(build|chore|ci|docs|feat|fix|perf|refactor|style|test)(\([\w./-]+\))?!?: \S/;

/** What a host or git acts on: skipping CI, closing an issue, calling a person, squashing. */
const COMMAND =
  /\[[^\]]*\b(skip|ci)\b[^\]]*\]|NO_CI|skip-checks|\b(clos|fix|resolv)\w*:? +(\S*#\d|https?:|GH-\d)|(^|[\s(])@[\w-]+(?![\w/-])|^(fixup|squash|amend)!/i;
/** A word that may be a key which the mask does not know. */
const KEY_LIKE = /(?=[\w+=-]*\d)[\w+=-]{24}/;
const SAYS_NOTHING =
  /^(wip\b|\S+$|(\w+ )?(no|sure|nothing)\b|\w+ (it|this|that|them|(the |all |some |a few )?(following |requested |necessary |failing )?(bugs?|issues?|problems?|changes?|fix|files?|work|task|stuff|tests?))$)|:$|\.pawl-run|\b(NOTES|BLOCKED)\.md/i;
/** Only the gates may say so. */
const CLAIM = /\b(tests?|gates?|checks?|suite|everything)( \w+)? pass/i;

function isSafe(line: string): boolean {
  return !COMMAND.test(line) && !KEY_LIKE.test(line) && !line.includes(MASKED);
}

/** Undefined unless `text`, which is masked, would do as a title. A long one loses its last clauses. */
function asTitle(text: string): string | undefined {
  let title = oneLine(text, 1000).replace(/[.!]+$/, '');
  if (!isSafe(title)) return undefined;
  const breaks = [...title.matchAll(/[,;:] | [—–(-]| (?:and|so|because|which|by|instead|since) /g)];
  for (const { index } of breaks.reverse())
    if (CLAIM.test(title) || (title.length > MAX_TITLE_CHARS && index >= MAX_TITLE_CHARS / 3))
      title = title.slice(0, index);
  return SAYS_NOTHING.test(title) || CLAIM.test(title) ? undefined : oneLine(title, MAX_TITLE_CHARS);
}

/** From the opening of an agent's final message, which is masked. */
export function titleInReply(reply: string): string | undefined {
  const [prose = ''] = reply.slice(0, 4000).split('```');
  const sentences = prose
    .split(/\n|(?<=[.!?])\s+(?=[A-Z`*])/)
    .map((each) =>
      each
        .replace(/^[\s#>*-]+|\*\*|`/g, '')
        .replace(/^done\W+/i, '')
        .trim(),
    )
    .filter(Boolean);
  for (const [index, sentence] of sentences.slice(0, OPENING_SENTENCES).entries()) {
    const [, verb = '', rest = ''] =
      /^(?:I(?:['’]ve| have)? (?:also |now |just )?)?(\w+)( .*)$/.exec(sentence) ?? [];
    // Later on, an order is advice to the reader.
    const isTitle = index === 0 && (ORDERS.has(verb.toLowerCase()) || CONVENTIONAL.test(sentence));
    const order = VERBS.get(verb.toLowerCase());
    const others = rest.replace(
      /(?<= and )\w+(?= (?:a|an|the|its|tests?) )/g,
      (word) => VERBS.get(word) ?? word,
    );
    const title = order
      ? asTitle(order.charAt(0).toUpperCase() + order.slice(1) + others)
      : isTitle && asTitle(sentence);
    if (title) return title;
  }
  return undefined;
}

/** From the titles of the commits that an agent made, oldest first. */
export function titleOfCommits(titles: string[], mask: Mask): string | undefined {
  const all = [...new Set(titles.flatMap((title) => asTitle(mask(title)) ?? []))];
  const [first] = all;
  if (first === undefined || all.join('; ').length <= MAX_TITLE_CHARS) return first && all.join('; ');
  const more = `, and ${plural(all.length - 1, 'more change')}`;
  return oneLine(first, MAX_TITLE_CHARS - more.length) + more;
}

export interface ChangedFile {
  path: string;
  change: 'added' | 'edited' | 'deleted';
}

const DONE_TO = { added: 'add', edited: 'update', deleted: 'remove' } as const;

/** The most exact that fits: their paths, their names, or how many there are and where. */
export function titleOfFiles(files: ChangedFile[], mask: Mask, remark?: string): string {
  const ending = remark ? ` (${remark})` : '';
  const by = (name: (paths: string[]) => string) =>
    Object.entries(DONE_TO)
      .flatMap(([change, verb]) => {
        const paths = files.filter((file) => file.change === change).map(({ path }) => path);
        return paths.length > 0 ? `${verb} ${name(paths)}` : [];
      })
      .join('; ');
  const list = (names: string[]) => names.join(', ').replace(/, (?!.*, )/s, ' and ');
  const folders = (depth: number) => [
    ...new Set(files.map(({ path }) => posix.dirname(path).split('/').slice(0, depth).join('/'))),
  ];
  const counted = by((paths) => plural(paths.length, 'file'));
  const where = (names: string[]) =>
    `${counted} in ${list(names.map((name) => (name === '.' ? 'the root' : name)))}`;
  const wordings = [
    ...(files.length < 10
      ? [by(list), by((paths) => list([...new Set(paths.map((path) => posix.basename(path)))]))]
      : []),
    ...[4, 2, 1].map(folders).flatMap((names) => (names.length <= 3 ? where(names) : [])),
  ].map((title) => oneLine(mask(title) + ending, MAX_TITLE_CHARS + 1));
  const title =
    wordings.find((each) => each.length <= MAX_TITLE_CHARS && isSafe(each)) ??
    oneLine(counted + ending, MAX_TITLE_CHARS);
  return title.charAt(0).toUpperCase() + title.slice(1);
}

/** For the commit that puts a worklist's item on top of the others. `label` is masked. */
export function titleOfItem(number: number, label: string): string {
  const named = oneLine(`Merge item ${number}: ${label}`, 1000);
  return isSafe(named) ? oneLine(named, MAX_TITLE_CHARS) : `Merge item ${number}`;
}
