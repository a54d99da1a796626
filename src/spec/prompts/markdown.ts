/** The few pieces of Markdown that prompts are made of. */

type Part = string | false | undefined;

export function section(title: string, ...paragraphs: Part[]): string {
  return [`# ${title}`, ...paragraphs].filter(Boolean).join('\n\n');
}

export function document(...sections: Part[]): string {
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}

export function bullets(items: Part[]): string {
  return items.flatMap((item) => (item ? `- ${item}` : [])).join('\n');
}

export function code(text: string): string {
  return /[`\n]/.test(text) ? `\n${block(text.trimEnd())}\n` : `\`${text}\``;
}

/** The fence is longer than any in the text, so the text cannot close it. */
export function block(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}
