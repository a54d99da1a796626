/** Tells a person which change to the spec would let a denied action through. Each is tried before it is named. */
import { quote } from '../../spec/diagnostics.ts';
import { parseRule } from '../../spec/rules.ts';
import { followLinks } from '../paths.ts';
import type { Action } from '../runtime.ts';
import { confine, forbiddingRules, type Policy, ruleOn } from './rules.ts';
import { plainCommands } from './shell.ts';

const MAX_RULES_CHARS = 300;

export function howToAllow(action: Action, policy: Policy, env: Record<string, string>): string {
  const { approvals, root } = policy;
  const allowingToo = (rules: string[]) =>
    ruleOn(action, {
      ...policy,
      approvals: approvals && { ...approvals, deny: [], allow: [...approvals.allow, ...rules] },
    });
  const forbidding = forbiddingRules(action, approvals?.deny ?? [], root).map(quote);
  const remove = forbidding.length > 0 && `take ${forbidding.join(' and ')} out of agent.approvals.deny`;
  const inMode = confine(action, root, env).allowed;
  if (remove && (allowingToo([]) || (inMode && approvals?.otherwise === 'allow'))) return remove;

  const rules = rulesFor(action).find((list) => areUsable(list) && allowingToo(list)?.allowed);
  const ways = [
    rules && `add ${rules.map((rule) => JSON.stringify(rule)).join(', ')} to agent.approvals.allow`,
    inMode && 'set agent.approvals.otherwise to `allow`, which allows what no `deny` rule forbids',
  ];
  return [remove, ways.filter(Boolean).join(', or ')].filter(Boolean).join(', and ');
}

function areUsable(rules: string[]): boolean {
  return rules.join().length <= MAX_RULES_CHARS && rules.every((rule) => parseRule(rule).ok);
}

/** Lists of rules that may cover it, the narrowest first. */
function rulesFor({ kind, tool, command = '', paths = [], url = '' }: Action): string[][] {
  const byName = tool.replace(/(?:^|[_-]+)(.)/g, (_, letter: string) => letter.toUpperCase());
  switch (kind) {
    case 'execute': {
      const parts = plainCommands(command) ?? [];
      const lines = parts.map(({ assignments, words }) => [...assignments, ...words].join(' '));
      return [[`Bash(${command})`], [...new Set(lines)].map((line) => `Bash(${line})`), ['Bash']];
    }
    case 'edit':
      return [paths.map((path) => `Edit(/${followLinks(path)})`), ['Edit']];
    case 'fetch':
      return [URL.canParse(url) ? [`WebFetch(domain:${new URL(url).hostname})`] : [], ['WebFetch']];
    case 'read':
    case 'other':
      return [[tool.startsWith('mcp__') ? tool : byName]];
  }
}
