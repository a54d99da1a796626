/**
 * The layers of a permission decision that need nobody's judgement. Doubt always counts against
 * the action: a deny rule matches whatever it may be, and an allow rule only what it surely is.
 */

import { quote } from '../../spec/diagnostics.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { parseRule, type Rule } from '../../spec/rules.ts';
import type { Action, Permission } from '../runtime.ts';
import { matchesWildcard, mayRun, plainCommands, runsOnly } from './commands.ts';
import { followLinks, isInWorkspace, isOpenToEdits, mayMatch, surelyMatches } from './paths.ts';

export interface Policy extends Pick<AgentPlan, 'permissions' | 'approvals'> {
  /** The worktree's root. */
  root: string;
}

const allowed = (reason: string): Permission => ({ allowed: true, reason });
const denied = (reason: string): Permission => ({ allowed: false, reason });
const refused = (reason: string): Permission => ({ allowed: false, reason, byMode: true });

/** Undefined leaves the action to `approvals.otherwise`. Reads the file system only to follow links. */
export function ruleOn(action: Action, { permissions, approvals, root }: Policy): Permission | undefined {
  const { deny = [], allow = [] } = approvals ?? {};
  const [forbidding] = forbiddingRules(action, deny, root);
  if (forbidding !== undefined) return denied(`The deny rule \`${forbidding}\` forbids this.`);

  if (action.kind === 'read') return allowed('It only reads.');
  if (permissions === 'read-only') return refused('This step may only read.');
  if (permissions === 'full') return allowed('This step has full permissions.');
  if (covers(allow.map(toRule), action, root)) return allowed('The allow rules cover it.');
  if (action.kind === 'edit' && allPaths(action, (path) => isInWorkspace(path, root))) {
    return allowed('It edits inside the worktree.');
  }
  return undefined;
}

/** What `permissions: workspace` says by itself: without `approvals`, or as their `otherwise: allow`. */
export function confine(action: Action, root: string, env: Record<string, string>): Permission {
  return action.kind !== 'edit' || allPaths(action, (path) => isOpenToEdits(path, root, env))
    ? allowed('Nothing forbids it.')
    : refused('Edit only files in the worktree, outside .git, and scratch files in the temporary folder.');
}

function forbiddingRules(action: Action, deny: string[], root: string): string[] {
  return deny.filter((text) => forbids(toRule(text), action, root));
}

function toRule(text: string): Rule {
  const parsed = parseRule(text);
  if (!parsed.ok) throw new Error(`An entry of the plan's approvals ${parsed.problem.message}.`);
  return parsed.rule;
}

function forbids(rule: Rule, action: Action, root: string): boolean {
  const { kind, command, paths = [] } = action;
  switch (rule.kind) {
    case 'execute':
      return kind === 'execute' && (command === undefined || mayRun(command, rule.pattern));
    case 'read':
    case 'edit':
      if (kind !== rule.kind) return false;
      // An edit that names no path may be of any. A read that names none is not of a file.
      return paths.length === 0 ? kind === 'edit' : paths.some((path) => mayMatch(path, rule.glob, root));
    default:
      return names(rule, action);
  }
}

/** Several rules may share the parts of a command, or the paths of an edit. */
function covers(rules: Rule[], action: Action, root: string): boolean {
  if (rules.some((rule) => names(rule, action))) return true;
  if (action.kind === 'execute') {
    const patterns = rules.flatMap((rule) => (rule.kind === 'execute' ? rule.pattern : []));
    return runsOnly(action.command ?? '', patterns);
  }
  const globs = rules.flatMap((rule) => (rule.kind === 'edit' ? rule.glob : []));
  const isCovered = (path: string) => globs.some((glob) => surelyMatches(path, glob, root));
  return action.kind === 'edit' && allPaths(action, isCovered);
}

function allPaths({ paths = [] }: Action, test: (path: string) => boolean): boolean {
  return paths.length > 0 && paths.every(test);
}

/** For the rules that mean the same in either list. */
function names(rule: Rule, { kind, tool, url = '' }: Action): boolean {
  switch (rule.kind) {
    case 'every':
      return kind === rule.of;
    case 'tool':
      return tool.replace(/[_-]/g, '').toLowerCase() === rule.name.toLowerCase();
    case 'mcp':
      if (tool.startsWith('mcp__')) return matchesWildcard(tool, `mcp__${rule.server}__${rule.tool}`);
      // This is how opencode names them.
      return kind === 'other' && matchesWildcard(tool, `${rule.server}_${rule.tool}`);
    case 'fetch':
      return kind === 'fetch' && matchesWildcard(hostOf(url), rule.domain);
    case 'execute':
    case 'read':
    case 'edit':
      return false;
  }
}

function hostOf(url: string): string {
  return URL.canParse(url) ? new URL(url).hostname.replace(/\.$/, '') : '';
}

const MAX_RULES_CHARS = 300;

/** Tells a person which change to the spec would let a denied action through. Each is tried before it is named. */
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
