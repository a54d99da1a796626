/** Text to one YAML document, with syntax errors put in the words of someone writing a spec. */
import {
  Composer,
  type CST,
  type Document,
  isScalar,
  Lexer,
  type ParsedNode,
  Parser,
  visit,
  type YAMLError,
} from 'yaml';
import type { Source } from './source.ts';

/** Far more than a spec needs, and far less than would overflow the stack. */
const MAX_DEPTH = 64;

export const QUOTE_IT = 'Put the whole value in quotes, or write it on the next line after `|`.';
export const QUOTE_TEMPLATE = 'YAML reads a leading `{{` as a map. Put the whole value in quotes.';

/** What a line that YAML has refused may show, and what to do about it. */
const CAUSES: [RegExp, string][] = [
  [/^ *\t/, 'Indent with spaces, not tabs.'],
  [/^[ -]*([\w-]+:)?[^\S \t]/, 'The line has a non-breaking space. Use an ordinary one.'],
  [/^ *(`{3}|~{3})/, 'Remove the Markdown code fence.'],
  [/^ *\/[/*]/, 'A comment starts with `#`, in a JSON spec too.'],
  [/^[ -]*([\w-]+: +)?\{[{%]/, QUOTE_TEMPLATE],
  [/^[ -]*[\w-]+: +\*\S* +[\d*]/, 'YAML reads a leading `*` as an alias. Put the whole value in quotes.'],
  [/^[ -]*[\w-]+:[^\s/]/, 'Put a space after the colon.'],
  [/^[ -]*[\w-]+: +[^\s"'[{&].*:( |$)/, `YAML reads \`: \` inside a value as another key. ${QUOTE_IT}`],
];

/** The content of the file's only document. Undefined when there is none to trust, which is reported. */
export function parseYaml(source: Source): ParsedNode | undefined {
  const tokens = tokenize(source);
  if (!tokens) return undefined;
  // Duplicate keys, merge keys and aliases are the tree's job: the library takes quadratic time over them.
  const composer = new Composer({ schema: 'core', resolveKnownTags: false, merge: false, uniqueKeys: false });
  const documents = [...composer.compose(tokens, true, source.text.length)];

  const errors = documents.flatMap((document) => document.errors).sort((a, b) => a.pos[0] - b.pos[0]);
  if (errors.length > 0) {
    reportSyntax(source, errors, documents);
    return undefined;
  }

  const [first, second] = documents.filter((document) => !isBlank(document));
  if (!first) source.error(0, { message: 'The file is empty.' });
  if (second) {
    source.error(second.range[0], {
      message: 'A second YAML document starts here.',
      hint: 'Remove the `---` line, or move what follows it to a file of its own.',
    });
  }
  return first?.contents ?? undefined;
}

function tokenize(source: Source): CST.Token[] | undefined {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(source.text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH) {
      source.error(parser.offset, { message: `The file is nested more than ${MAX_DEPTH} levels deep.` });
      return undefined;
    }
  }
  return [...tokens, ...parser.end()];
}

function isBlank({ contents }: Document.Parsed): boolean {
  return contents === null || (isScalar(contents) && contents.value === null);
}

/**
 * One slip sets off errors in the good lines after it. So beyond the first error, a line is
 * reported only when it shows a cause of its own.
 */
function reportSyntax(source: Source, errors: YAMLError[], documents: Document.Parsed[]): void {
  const lines = source.text.split('\n');
  let lastLine = 0;
  for (const error of errors) {
    const [offset] = error.pos;
    if (/^Missing closing .quote/.test(error.message)) {
      const hint = 'Close it, and indent any further lines of the text.';
      source.error(openingQuote(documents, offset), { message: 'This quote is not closed.', hint });
      return;
    }
    const line = source.lineOf(offset);
    if (line === lastLine) continue;
    const text = lines[line - 1] ?? '';
    const hint = CAUSES.find(([pattern]) => pattern.test(text))?.[1];
    if (hint !== undefined || lastLine === 0) {
      const message = `Invalid YAML: ${error.message.slice(0, 200)}.`;
      source.error(offset, { message, hint: hint ?? generalHint(error, text) });
    }
    lastLine = line;
  }
}

/** The parser notices an open quote only where it gives up looking, which may be the end of the file. */
function openingQuote(documents: Document.Parsed[], end: number): number {
  let start = end;
  for (const document of documents) {
    visit(document, {
      Scalar(_key, { range, type }) {
        if (range?.[1] === end && type?.startsWith('QUOTE')) start = range[0];
      },
    });
  }
  return start;
}

function generalHint({ code }: YAMLError, line: string): string {
  if (code === 'BAD_DQ_ESCAPE') return 'Use single quotes, in which a backslash is just a backslash.';
  if (code === 'BAD_SCALAR_START' || /^[ -]*[\w-]+: +["'[{|>]/.test(line)) {
    return `Check that quotes and brackets are closed. If they belong to the text: ${QUOTE_IT.toLowerCase()}`;
  }
  return 'Check this line and the next: keys of one level must line up, each written `key: value`.';
}
