/** Whose words count, and how Pawl knows its own. */
import type { Comment, Forge, Person } from '../../forges/forge.ts';

/** The token is often a reviewer's own, so only a mark tells. In a quote it does not start the comment. */
const MARK = /^\s*<!-- pawl[ :-][^>]*-->\s*/;
const BOT = /\[bot\]$|[-_]bot$|^(project|group)_\d+_bot|^(gitea|forgejo)-actions$/i;

export const markFor = (key: string) => `<!-- pawl-reply: ${key} -->`;

export const isOwn = ({ body }: Comment) => MARK.test(body);

export const withoutMark = ({ body }: Comment) => body.replace(MARK, '');

/** Those by people who may write to the repository. The forge is asked once for each author. */
export async function byWriters(forge: Forge, comments: Comment[]): Promise<Comment[]> {
  const may = new Map<Person['name'], boolean>();
  for (const { author } of comments)
    if (!may.has(author.name)) may.set(author.name, !BOT.test(author.name) && (await forge.canWrite(author)));
  return comments.filter(({ author }) => may.get(author.name));
}

/** An approval says that the work may go in as it is, whatever else it says. */
export function asksForSomething(comment: Comment): boolean {
  return !isOwn(comment) && comment.verdict !== 'approved' && !isPleasantry(comment.body);
}

/** A forge lets nobody approve what their own token opened, so the words count too. */
export function approves({ verdict, body }: Comment): boolean {
  return (
    verdict === 'approved' ||
    (!verdict && isPleasantry(body) && /^(?!\s*>).*\b(lgtm|approved|ship it)\b/im.test(body))
  );
}

const PRAISE =
  '\\+1|amazing|approved|awesome|cheers|cool|excellent|fine|good|great|lgtm|nice|ok|okay|perfect|sgtm|ship it|thanks|thank you|thx|ty';
const BEFORE = '(that|this|it)( is| s)?|all|looks|looking|many|very';
const AFTER = 'a lot|again|catch|fix|for (the fix|this|that)|job|now|one|so much|to (me|go)|very much|work';
const PLEASANT = new RegExp(`^(((${BEFORE}) )*(${PRAISE}) ((${AFTER}) )*)+$`);
const MAX_PLEASANT_CHARS = 200;

/** Whether it only thanks or agrees. In doubt it does not: a round costs less than a request that is passed over. */
function isPleasantry(text: string): boolean {
  const own = text
    .toLowerCase()
    .replace(/^[ \t]*>.*$/gm, '')
    .replace(/:(\+1|thumbsup|tada|rocket|heart|shipit|pray):|[👍🎉🚀❤🙏✅🙂😀😊💯👏]/gu, ', thanks,');
  if (own.length > MAX_PLEASANT_CHARS || /[?\p{Extended_Pictographic}]/u.test(own)) return false;
  return own
    .split(/[.,;:!\n]/)
    .map((clause) => clause.match(/[+-]1|[\p{L}\p{N}]+/gu)?.join(' '))
    .every((words) => words === undefined || PLEASANT.test(`${words} `));
}

/** An agent's words, as a quote. Forges and bots obey a line such as `/merge`, and call whoever is named after an `@`. */
export function quoted(text: string): string {
  return text
    .trim()
    .replace(/(?<![\w`])@(?=\w)/g, '@\u200b')
    .replaceAll('<!--', '&lt;!--')
    .split(/\r\n?|\n/)
    .map((line) => `> ${line.replace(/^(\s*)\//, '$1\u200b/')}`.trimEnd())
    .join('\n');
}
