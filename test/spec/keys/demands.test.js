import { describe, expect, it } from 'vitest';
import { errorsOf, GATES, GOAL, planOf } from '../helpers.js';

const specOf = (agent, rest = '') => `${GOAL}${GATES}agent: { runtime: ${agent} }\n${rest}`;
const agentOf = (agent) => planOf(specOf(agent)).steps[0].agent;
const expectRefusal = (spec, ...words) => {
  const errors = errorsOf(spec);
  expect(errors).toHaveLength(1);
  for (const word of words) expect(errors[0]).toContain(word);
};

describe('permissions and approvals', () => {
  it('have their defaults filled in', () => {
    expect(agentOf('claude, approvals: {}').approvals).toEqual({
      allow: [],
      deny: [],
      otherwise: 'deny',
      timeoutMs: 3_600_000,
    });
  });

  it.each([
    'command, run: x, permissions: full',
    'claude, permissions: full, approvals: { deny: [rm *] }',
    'claude, permissions: read-only, approvals: { allow: [], deny: [Read(.env)], otherwise: deny }',
    'claude, approvals: { otherwise: classify }',
    'claude, permissions: full, approvals: { deny: [rm *], otherwise: allow }',
    'command, run: x, mcpServers: {}',
  ])('are accepted for %s', (agent) => {
    agentOf(agent);
  });

  it.each([
    ['command, run: x, permissions: read-only', 'cannot enforce `read-only`', 'Use `workspace` or `full`'],
    ['pi, permissions: auto', 'cannot enforce `auto`', '`claude`'],
    ['claude, permissions: readonly', 'must be', 'Did you mean `read-only`?'],
    ['codex, approvals: {}', 'never asks', '`claude`'],
    ['claude, permissions: auto, approvals: {}', 'classifier', '`otherwise: classify`'],
    ['claude, permissions: full, approvals: { otherwise: ask }', 'only `deny`', 'Remove `otherwise`'],
    ['claude, permissions: read-only, approvals: { otherwise: allow }', 'only `deny`', 'Remove `otherwise`'],
    ['claude, permissions: read-only, approvals: { allow: [ls] }', 'only `deny`', 'Remove `allow`'],
    ['acp, run: x, approvals: { otherwise: classify }', 'read-only conversation', '`ask`'],
  ])('are refused for %s', (agent, ...words) => {
    expectRefusal(specOf(agent), ...words);
  });

  it.each([
    ['', 'is empty'],
    ['Bash(npm test', 'does not end with `)`'],
    ['Bash()', '`Bash` alone'],
    ['bash(ls)', 'Did you mean `Bash`?'],
    ['Agent(Explore)', 'take a pattern'],
    ['npm ci && npm test', 'a rule for each'],
    ["echo 'a", 'not closed'],
    ['WebFetch(https://example.com)', 'domain:example.com'],
    ['Edit(../x)', '`..`'],
    ['Edit(!src)', 'negated'],
    ['mcp__', 'mcp__server'],
    ['mcp__docs__', 'mcp__server'],
  ])('refuse the rule %j', (rule, words) => {
    expectRefusal(specOf(`claude, approvals: { deny: [${JSON.stringify(rule)}] }`), ':4:', words);
  });
});

describe('an MCP server', () => {
  it('keeps its variables unexpanded in the plan', () => {
    const env = { KEY: `\${KEY}` };
    expect(
      agentOf(`claude, mcpServers: { a: { command: a, env: ${JSON.stringify(env)} } }`).mcpServers,
    ).toEqual({
      a: { command: 'a', args: [], env },
    });
  });

  it.each([
    ['a: ', 'is empty'],
    ['a: npx server', '`command` or `url`'],
    ['a: { args: [x] }', '`command` or `url`'],
    ['a: { command: x, url: "http://x" }', 'only one of them'],
    ['a: { url: example.com }', 'http or https'],
    ['a: { type: sse, url: "http://x" }', 'must be `http`'],
    ['a.b: { command: x }', 'only letters'],
    ['a__b: { command: x }', 'only letters'],
  ])('is refused as %s', (server, words) => {
    expectRefusal(specOf(`claude, mcpServers: { ${server} }`), words);
  });

  it('is refused where the runtime takes none', () => {
    expectRefusal(
      specOf('command, run: x, mcpServers: { a: { command: a } }'),
      'cannot be given MCP servers',
    );
  });
});

describe('a budget', () => {
  it.each([
    ['claude', 'stop: { maxCostUsd: never }', 'a number, or `none`'],
    ['command, run: x', 'stop: { maxCostUsd: 1 }', 'no tokens to price'],
    ['command, run: x', 'stop: { maxTokens: 1000 }', 'reports no tokens'],
    ['command, run: x, price: { input: 1, output: 1 }', '', 'reports no tokens'],
    ['codex, price: { input: 1 }', 'stop: { maxCostUsd: 1 }', '`output` is missing'],
  ])('is refused for %s with %j', (agent, stop, words) => {
    expectRefusal(specOf(agent, stop), words);
  });

  it.each(['claude', 'codex', 'pi', 'opencode', 'acp, run: x'])('needs no price for %s', (agent) => {
    expect(planOf(specOf(agent, 'stop: { maxCostUsd: 1 }')).stop.maxCostUsd).toBe(1);
  });

  it('may be lifted for any runtime', () => {
    const stop = 'stop: { maxCostUsd: none, maxTokens: none, perDay: { maxCostUsd: none } }';
    expect(planOf(specOf('command, run: x', stop)).stop.maxCostUsd).toBe('none');
  });
});
