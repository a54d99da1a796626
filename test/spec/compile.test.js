import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileFile } from '../../src/spec/compile.ts';
import { renderTemplate } from '../../src/spec/template.ts';
import { AGENT, compile, EVERY_KEY, errorsOf, folderWith, GATES, GOAL, planOf, SMALLEST } from './helpers.js';

const gatesOf = (...gates) =>
  planOf(JSON.stringify({ goal: 'x', agent: 'claude', verification: gates })).gates;
const PROTECTED = 'workspace: { protect: [test] }\n';
const agentOf = (written, agent) => planOf(GOAL + GATES + written, { agent }).steps[0].agent;

describe('a plan', () => {
  it('has every default filled in', () => {
    const plan = planOf(SMALLEST);
    expect(plan).toStrictEqual({
      format: 1,
      name: 'fix',
      specPath: expect.stringMatching(/^\/.*\/fix\.yaml$/),
      inputs: {},
      env: {},
      goal: 'Fix it.',
      baseline: 'stop',
      workspace: {
        repo: dirname(plan.specPath),
        dir: '.',
        copy: [],
        protect: [],
        protectExisting: [],
        sandbox: [],
      },
      steps: [
        {
          kind: 'agent',
          name: 'work',
          agent: {
            runtime: 'claude',
            args: [],
            session: 'resume',
            permissions: 'workspace',
            mcpServers: {},
            timeoutMs: 1_800_000,
            idleTimeoutMs: 900_000,
          },
          retry: {
            maxRetriesPerStep: 3,
            maxResumeFailuresPerStep: 2,
            sessionRiskWindowMs: 1_800_000,
            backoffMs: 5000,
          },
        },
      ],
      gates: [
        {
          kind: 'run',
          name: 'npm-test',
          level: 1,
          run: 'npm test',
          timeoutMs: 900_000,
          repeat: 1,
          onFail: 'feedback',
          fresh: false,
          hidden: false,
        },
      ],
      heldOut: [],
      stop: {
        maxTurns: 10,
        maxDurationMs: 7_200_000,
        maxWaitMs: 86_400_000,
        stallAfter: 3,
        pauseAfterFailures: 5,
      },
      memory: { backend: 'sqlite', scope: 'loop', instructions: [], maxChars: 12_000 },
      deliver: [],
      notify: [],
    });
  });

  it('carries every key, as plain JSON', () => {
    const plan = planOf(EVERY_KEY, { file: 'loops/fix.yaml' });
    expect(JSON.parse(JSON.stringify(plan))).toStrictEqual(plan);
    expect(plan).toMatchObject({
      name: 'Réparer les tests',
      description: 'Keeps the suite green.',
      inputs: {
        suite: { type: 'string', default: 'unit', description: 'Which tests.' },
        'max-failures': { type: 'number', default: 2 },
        strict: { type: 'boolean', default: false },
        ticket: { type: 'string' },
      },
      env: { CI: '1' },
      envFile: join(dirname(plan.specPath), '.env'),
      baseline: 'work',
      workspace: {
        repo: '../app',
        base: 'release/{{ inputs.ticket }}',
        dir: 'packages/api',
        setup: 'npm ci',
        copy: ['.env', 'config/*.local.json'],
      },
      gates: [{ name: 'Unit tests', timeoutMs: 300_000 }, { name: 'npm-run-lint' }],
      stop: {
        maxTurns: 4,
        maxDurationMs: 604_800_000,
        maxWaitMs: 0,
        maxTokens: 5000,
        maxCostUsd: 0.5,
        stallAfter: 2,
      },
    });
    expect(plan.steps[0].retry).toEqual({
      maxRetriesPerStep: 0,
      maxResumeFailuresPerStep: 1,
      sessionRiskWindowMs: 3000,
      backoffMs: 0,
    });
    expect(plan.steps[0].agent).toEqual({
      runtime: 'codex',
      model: 'gpt-5',
      bin: 'tools/codex',
      args: ['--search'],
      session: 'fresh',
      permissions: 'read-only',
      mcpServers: {
        files: { command: 'npx', args: ['files-server'], env: {} },
        docs: { url: 'https://example.com/mcp', headers: { 'X-Team': 'core' } },
      },
      price: { input: 1.25, cachedInput: 1.25, output: 10 },
      timeoutMs: 5_400_000,
      idleTimeoutMs: 90_000,
    });
  });

  it('keeps the source text of a bare scalar where text is meant', () => {
    const plan = planOf(`name: 2024
goal: 1e3
agent: { runtime: claude, model: 4.10, args: [--max, 0x10] }
env: { V: 1.0, Z: 007, B: True, NONE: }
inputs: { v: { default: 1.10 } }
verification: [{ run: true }]`);
    expect(plan).toMatchObject({
      name: '2024',
      goal: '1e3',
      env: { V: '1.0', Z: '007', B: 'True', NONE: '' },
      inputs: { v: { default: '1.10' } },
      steps: [{ agent: { model: '4.10', args: ['--max', '0x10'] } }],
      gates: [{ run: 'true' }],
    });
  });

  it.each(['a{{b}}', '{% raw %}', '{{{%'])(
    'names the folder %s as its repository, braces and all',
    (name) => {
      const cwd = join(folderWith(), name);
      mkdirSync(cwd);
      writeFileSync(join(cwd, 'fix.yaml'), SMALLEST);
      const { plan } = compileFile('fix.yaml', { cwd });
      expect(renderTemplate(plan.workspace.repo, { inputs: {}, turn: 0 })).toBe(cwd);
    },
  );

  it.each([
    ['mes boucles/été 2.0.yml', 'été 2.0'],
    ['two\nlines.yaml', 'two lines'],
    [`${'a'.repeat(150)}.yaml`, 'a'.repeat(100)],
  ])('takes its name from the file %j', (file, name) => {
    expect(planOf(SMALLEST, { file }).name).toBe(name);
  });

  it("leaves other programs' templates alone in commands", () => {
    const run = "docker ps --format '{{.Names}}' && echo '{{ items }} {{ turnip }}'";
    expect(gatesOf({ run })[0].run).toBe(run);
  });
});

describe('gates', () => {
  it('run by level, and as written within a level', () => {
    const gates = gatesOf({ run: 'd', level: 2 }, { run: 'c' }, { run: 'b', level: 2 }, { run: 'a' });
    expect(gates.map((gate) => gate.run)).toEqual(['c', 'a', 'd', 'b']);
  });

  it.each([
    ['CI=1 npm test -- --bail 2>&1 | tail', 'npm-test'],
    ['cd api && go test ./...', 'go-test'],
    ['set -e\n# all of them\n./scripts/vérifier.sh', 'verifier-sh'],
    ['test -f out/done.lock', 'test-done-lock'],
    ['テスト', 'gate'],
    ['x'.repeat(200), 'x'.repeat(32)],
  ])('without a name get a safe one from %j', (run, name) => {
    expect(gatesOf({ run })[0].name).toBe(name);
  });

  it('never get a name that another has', () => {
    const gates = gatesOf({ run: 'make' }, { run: 'make -j' }, { run: 'x', name: 'Make' });
    expect(gates.map((gate) => gate.name)).toEqual(['make-2', 'make-3', 'Make']);
  });
});

describe('--agent', () => {
  const claude = 'agent: { runtime: claude, model: opus, bin: c, args: [-v], timeout: 1m }';

  it("drops the old runtime's own settings and keeps the rest", () => {
    expect(agentOf(claude, 'codex')).toStrictEqual({ ...agentOf('agent: codex'), timeoutMs: 60_000 });
  });

  it('warns of the arguments that it drops, which may have confined the agent', () => {
    const { warnings } = compile(`${GOAL}${GATES}${claude}\n${PROTECTED}`, { agent: 'codex' });
    expect(warnings).toMatchObject([{ line: 4, message: expect.stringContaining('`args`') }]);
  });

  it("keeps permissions and servers, and drops the old model's price", () => {
    const kept = 'permissions: read-only, mcpServers: { a: { command: a } }';
    expect(agentOf(`agent: { runtime: codex, ${kept}, price: { input: 1, output: 2 } }`, 'claude')).toEqual(
      agentOf(`agent: { runtime: claude, ${kept} }`),
    );
  });

  it.each([
    ['permissions: auto', 'pi', 'cannot enforce `auto`'],
    ['approvals: { deny: [rm *] }', 'codex', 'never asks'],
  ])('refuses to lose %s', (setting, agent, words) => {
    const spec = `${GOAL}${GATES}agent: { runtime: claude, ${setting} }`;
    expect(errorsOf(spec, { agent })).toEqual([expect.stringContaining(words)]);
  });

  it('changes nothing when it names the same runtime', () => {
    expect(agentOf(claude, 'claude')).toStrictEqual(agentOf(claude));
  });

  it('does not read the script that it replaces', () => {
    expect(agentOf('agent: { runtime: scripted, script: gone.yaml }', 'claude').script).toBeUndefined();
  });

  it('stands in for a missing agent', () => {
    expect(agentOf('', 'codex').runtime).toBe('codex');
  });

  it('is an error when it names no runtime, or one that needs settings', () => {
    expect(errorsOf(SMALLEST, { agent: 'codx' })).toEqual([expect.stringMatching(/--agent.*`codex`\?/s)]);
    expect(errorsOf(SMALLEST, { agent: 'command' })).toEqual([expect.stringContaining('needs `run`')]);
  });
});

describe('warnings', () => {
  it('say that the envFile is missing, and only then', () => {
    const spec = `${SMALLEST}envFile: .env\n${PROTECTED}`;
    expect(compile(spec)).toMatchObject({ ok: true, warnings: [{ line: 5, column: 10 }] });
    expect(compile(spec, { files: { '.env': '' } }).warnings).toEqual([]);
  });

  it('say that YAML took a ticket number for a comment', () => {
    expect(compile(`goal: Fix #12\n${AGENT}${GATES}${PROTECTED}`)).toMatchObject({
      ok: true,
      warnings: [{ column: 11 }],
    });
    expect(compile(`goal: Fix it # soon\n${AGENT}${GATES}${PROTECTED}`).warnings).toEqual([]);
  });
});
