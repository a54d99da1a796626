/** The `agent` key: what each runtime takes, `--agent`, and the agent's part of the plan. */

import { CAPABILITIES } from '../capabilities.ts';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import type { AgentPlan, ApprovalsPlan, RuntimeName } from '../plan.ts';
import type { DraftAgent, SpecDraft } from '../read/draft.ts';
import type { Source } from '../read/source.ts';
import { type Entry, entryAt, type TreeNode } from '../read/tree.ts';
import { type AgentSpec, agentSchema, RUNTIMES } from '../schema/agent.ts';
import type { Spec } from '../schema/spec.ts';
import type { Script } from '../script.ts';
import { didYouMean } from '../suggest.ts';

type AgentKey = keyof typeof agentSchema.shape;

/** The keys that only some runtimes read. A key that is in no row is for all of them. */
const RUNTIME_KEYS: Record<RuntimeName, { takes: AgentKey[]; needs?: { key: AgentKey; example: string } }> = {
  claude: { takes: ['model', 'bin', 'args'] },
  codex: { takes: ['model', 'bin', 'args'] },
  pi: { takes: ['model', 'bin', 'args'] },
  opencode: { takes: ['model', 'bin', 'args'] },
  acp: { takes: ['run'], needs: { key: 'run', example: 'opencode acp' } },
  command: { takes: ['run'], needs: { key: 'run', example: './agent.sh' } },
  scripted: { takes: ['script'], needs: { key: 'script', example: 'script.yaml' } },
};
const SPECIFIC_KEYS = [...new Set(Object.values(RUNTIME_KEYS).flatMap(({ takes }) => takes))];

export function isRuntime(name: string): name is RuntimeName {
  return Object.hasOwn(RUNTIME_KEYS, name);
}

export function unknownRuntime(name: string): Problem {
  return {
    message: `--agent must be ${quoteAll(RUNTIMES, 'or')}, not ${quote(name)}.`,
    hint: didYouMean(name, RUNTIMES),
  };
}

/**
 * The spec as if it had been written for `runtime`. What belonged to another runtime is dropped,
 * with its model's price. What the loop demands of any agent stays, to be refused if it cannot hold.
 */
export function withRuntime(root: TreeNode, runtime: RuntimeName, source: Source): TreeNode {
  const replaced = withAgentOf(root, runtime, source);
  const steps = entryAt(root, ['steps']);
  if (replaced.kind !== 'map' || steps.node.kind !== 'list') return replaced;
  const items = steps.node.items.map(({ offset, node }) => {
    const own = entryAt(node, ['agent']);
    return {
      offset,
      node: own.found && own.node.kind !== 'empty' ? withAgentOf(node, runtime, source) : node,
    };
  });
  const entry: Entry = { offset: steps.offset, node: { ...steps.node, items } };
  return { ...replaced, entries: new Map(replaced.entries).set('steps', entry) };
}

/** `owner` is the spec or one of its steps. */
function withAgentOf(owner: TreeNode, runtime: RuntimeName, source: Source): TreeNode {
  if (owner.kind !== 'map') return owner;
  const agent = owner.entries.get('agent');
  const offset = agent?.offset ?? owner.start;
  const place = { start: offset, end: offset };
  const settings = new Map<string, Entry>(agent?.node.kind === 'map' ? agent.node.entries : []);

  const old = settings.get('runtime')?.node;
  if (old?.kind === 'scalar' && old.text !== runtime) {
    const args = settings.get('args');
    for (const key of isRuntime(old.text) ? RUNTIME_KEYS[old.text].takes : SPECIFIC_KEYS)
      settings.delete(key);
    settings.delete('price');
    if (args?.node.kind === 'list' && args.node.items.length > 0 && !settings.has('args')) {
      source.warn(args.offset, {
        message: `These \`args\` are for ${quote(old.text)}, so ${quote(runtime)} runs without them.`,
        hint: 'If they confine the agent, say so in `permissions`, which every runtime obeys or refuses.',
      });
    }
    if (!CAPABILITIES[runtime].resume) settings.delete('session');
  }
  settings.set('runtime', { offset, node: { ...place, kind: 'scalar', value: runtime, text: runtime } });
  const replaced: Entry = { offset, node: { ...place, kind: 'map', entries: settings } };
  return { ...owner, entries: new Map(owner.entries).set('agent', replaced) };
}

export function checkAgents(draft: SpecDraft): void {
  for (const agent of draft.agents) checkAgent(draft, agent);
}

function checkAgent(draft: SpecDraft, { role, path, agent: { runtime, session } }: DraftAgent): void {
  const { takes, needs } = RUNTIME_KEYS[runtime];

  if (needs && !draft.has([...path, needs.key])) {
    draft.error([...path, 'runtime'], {
      message: `The ${quote(runtime)} runtime needs ${quote(needs.key)}.`,
      hint: `For example: \`agent: { runtime: ${runtime}, ${needs.key}: ${needs.example} }\``,
    });
  }
  for (const key of SPECIFIC_KEYS) {
    if (takes.includes(key) || !draft.has([...path, key])) continue;
    const users = RUNTIMES.filter((name) => RUNTIME_KEYS[name].takes.includes(key));
    draft.errorAtKey([...path, key], {
      message: `The ${quote(runtime)} runtime does not use ${quote(key)}.`,
      hint: `Remove it, or set \`runtime\` to ${quoteAll(users, 'or')}.`,
    });
  }
  if (role === 'maker' && session === 'resume' && !CAPABILITIES[runtime].resume) {
    draft.error([...path, 'session'], {
      message: `The ${quote(runtime)} runtime cannot resume a conversation.`,
      hint: 'Remove `session`.',
    });
  }
}

export function planAgent(written: Spec['agent'], scripts: Map<string, Script | undefined>): AgentPlan {
  if (written === undefined) throw new Error('A missing agent was not reported.');
  const agent = typeof written === 'string' ? agentSchema.parse({ runtime: written }) : written;
  const { script: file, session, approvals, mcpServers, price, timeout, idleTimeout, ...settings } = agent;
  const script = file === undefined ? undefined : scripts.get(file);
  return {
    ...settings,
    ...(script && { script }),
    session: session ?? (CAPABILITIES[agent.runtime].resume ? 'resume' : 'fresh'),
    ...(approvals && { approvals: planApprovals(approvals) }),
    mcpServers: Object.fromEntries(
      Object.entries(mcpServers).map(([name, { type: _type, ...server }]) => [name, server]),
    ),
    ...(price && { price: { ...price, cachedInput: price.cachedInput ?? price.input } }),
    timeoutMs: timeout,
    idleTimeoutMs: idleTimeout,
  };
}

function planApprovals({ timeout, ...rules }: NonNullable<AgentSpec['approvals']>): ApprovalsPlan {
  return { ...rules, timeoutMs: timeout };
}
