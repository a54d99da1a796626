/** The syntax of the rules in `agent.approvals`, which is Claude Code's. What they cover is decided in src/runtimes. */
import { type Problem, quote, quoteAll } from './diagnostics.ts';
import { didYouMean } from './suggest.ts';

export type Rule =
  /** `*` stands for any text. A pattern that ends in ` *` also covers the command without arguments. */
  | { kind: 'execute'; pattern: string }
  | { kind: 'read' | 'edit'; glob: string }
  /** In lower case. It may start with `*.`. */
  | { kind: 'fetch'; domain: string }
  /** `tool` may hold `*`. */
  | { kind: 'mcp'; server: string; tool: string }
  /** Every action of a kind, whatever the runtime calls the tool. */
  | { kind: 'every'; of: ToolKind }
  | { kind: 'tool'; name: string };

export type ParsedRule = { ok: true; rule: Rule } | { ok: false; problem: Problem };

type ToolKind = 'execute' | 'read' | 'edit' | 'fetch';

const TOOL_KINDS = new Map<string, ToolKind>([
  ['Bash', 'execute'],
  ['Read', 'read'],
  ['Edit', 'edit'],
  ['Write', 'edit'],
  ['WebFetch', 'fetch'],
]);

const TOOL_NAME = /^[A-Z][A-Za-z\d]*$/;
const CALL = /^(?<tool>[\w-]+)\s*\((?<rest>.*)$/s;
const MCP = /^mcp__(?<server>[\w-]+?)(?:__(?<tool>[\w*.-]+))?$/;
const DOMAIN = /^domain:\s*(?<domain>(?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)*)\.?$/i;
const QUOTED = /\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs;

const accept = (rule: Rule): ParsedRule => ({ ok: true, rule });

/** A problem's message completes a sentence that starts with the rule's place. */
export function parseRule(written: string): ParsedRule {
  const text = written.trim();
  const refuse = (why: string, hint?: string): ParsedRule => ({
    ok: false,
    problem: { message: `is not a rule: ${quote(text)} ${why}`, hint },
  });

  if (text.startsWith('mcp__')) {
    const { server, tool = '*' } = MCP.exec(text)?.groups ?? {};
    if (server && !server.endsWith('__')) return accept({ kind: 'mcp', server, tool });
    return refuse('names no MCP server or tool', 'Write `mcp__server` or `mcp__server__tool`.');
  }
  if (TOOL_NAME.test(text)) {
    const of = TOOL_KINDS.get(text);
    return accept(of ? { kind: 'every', of } : { kind: 'tool', name: text });
  }

  const { tool = 'Bash', rest = `${text})` } = CALL.exec(text)?.groups ?? {};
  const kind = TOOL_KINDS.get(tool);
  if (!kind) {
    const tools = [...TOOL_KINDS.keys()];
    const hint = didYouMean(tool, tools) ?? `Only ${quoteAll(tools, 'and')} take a pattern.`;
    return refuse(`gives a pattern to ${quote(tool)}`, hint);
  }
  if (!rest.endsWith(')')) {
    return refuse('does not end with `)`', 'In a `[…]` list, put a rule that holds a comma in quotes.');
  }
  const pattern = rest.slice(0, -1).trim();
  if (pattern === '') return refuse('has no pattern', `Write ${quote(tool)} alone to cover every use of it.`);

  switch (kind) {
    case 'execute': {
      if (pattern === '*') return accept({ kind: 'every', of: kind });
      const bare = pattern.replace(QUOTED, '');
      if (/['"]/.test(bare)) return refuse('has a quote that is not closed');
      if (/[;&|<>()`\n]/.test(bare)) {
        const hint = 'Each part of a compound command is matched on its own. Write a rule for each.';
        return refuse('is more than one plain command', hint);
      }
      return accept({ kind, pattern: pattern.replace(/\s*:\*$/, ' *') });
    }
    case 'fetch': {
      const domain = DOMAIN.exec(pattern)?.groups?.domain?.toLowerCase();
      if (domain) return accept({ kind, domain });
      return refuse('names no domain', 'Write it like `WebFetch(domain:example.com)`.');
    }
    case 'read':
    case 'edit':
      if (pattern.startsWith('!')) return refuse('is negated', 'Put the exception in `deny`, which wins.');
      if (pattern.split('/').includes('..')) {
        const hint = "Write the path from the repository's root, or start an absolute one with `//`.";
        return refuse('holds `..`', hint);
      }
      return accept({ kind, glob: pattern });
  }
}
