import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { agentBench } from './harness.js';

const setUp = (context, script) => agentBench(context, 'codex', script);
// The test's folders are in the temporary one, all of which the sandbox would otherwise open.
const args = ['-c', 'sandbox_workspace_write.exclude_slash_tmp=true'];

describe('the mode', { concurrent: true }, () => {
  test('is that of each attempt, whatever the conversation had before', async (context) => {
    const { play, model, root, dir } = await setUp(context);
    let thread;
    const reach = {};
    for (const permissions of ['full', 'workspace', 'read-only']) {
      model.play([{ shell: `touch ${permissions} ../${permissions}` }]);
      ({ thread } = await play({ agent: { permissions, args }, thread }));
      reach[permissions] = [root, dir].map((folder) => existsSync(join(folder, permissions)));
    }
    expect(reach).toEqual({ full: [true, true], workspace: [true, false], 'read-only': [false, false] });
  });

  test("read-only denies a patch, and a command that the user's rules allow", async (context) => {
    const { play, model, root, env } = await setUp(context);
    const rules = join(env.HOME, '.codex/rules');
    mkdirSync(rules);
    writeFileSync(join(rules, 'default.rules'), 'prefix_rule(pattern=["touch"], decision="allow")\n');
    model.play([{ shell: 'touch a.txt' }, { write: { path: join(root, 'a.txt'), content: 'Text.\n' } }]);
    const attempt = await play({ agent: { permissions: 'read-only' } });

    expect(attempt.kind).toBe('completed');
    expect(existsSync(join(root, 'a.txt'))).toBe(false);
    expect(attempt.of('denied')).toMatchObject([{ tool: 'edit' }]);
  });

  test("auto leaves the sandbox only on the reviewer's word, also in a resumed conversation", async (context) => {
    const { play, model, dir } = await setUp(context);
    const leave = (cmd, outcome) => [
      {
        call: {
          name: 'exec_command',
          args: { cmd, sandbox_permissions: 'require_escalated', justification: 'Why.' },
        },
      },
      {
        text: JSON.stringify({ outcome, risk_level: outcome === 'deny' ? 'high' : 'low', rationale: 'So.' }),
      },
    ];
    const { thread } = await play();
    model.play([...leave('touch ../a', 'deny'), ...leave('touch ../b', 'allow')]);
    const attempt = await play({ agent: { permissions: 'auto', args }, thread });

    expect(attempt.of('denied')).toEqual([{ type: 'denied', tool: 'shell', summary: 'touch ../a' }]);
    expect(['a', 'b'].map((name) => existsSync(join(dir, name)))).toEqual([false, true]);
  });

  test("asks no reviewer but under auto, and full keeps the user's rules and settings", async (context) => {
    const { play, model, dir, env } = await setUp(context);
    const config = join(env.HOME, '.codex/config.toml');
    const settings = `approvals_reviewer = "auto_review"\n${readFileSync(config, 'utf8')}`;
    writeFileSync(config, settings);
    mkdirSync(join(env.HOME, '.codex/rules'));
    writeFileSync(
      join(env.HOME, '.codex/rules/default.rules'),
      'prefix_rule(pattern=["mkdir"], decision="forbidden")\n',
    );
    const { thread } = await play({ agent: { permissions: 'auto' } });
    const policy = () =>
      model.requests
        .at(-1)
        .text.match(/<permissions instructions>.*?<\//gs)
        .at(-1);
    expect(policy()).not.toMatch(/policy is currently never/);

    model.play([{ shell: 'mkdir ../a' }, { shell: 'touch ../b' }]);
    await play({ agent: { permissions: 'full' }, thread });
    expect(policy()).toMatch(/policy is currently never/);
    expect(['a', 'b'].map((name) => existsSync(join(dir, name)))).toEqual([false, true]);
    await play();
    expect(policy()).toMatch(/policy is currently never/);
    expect(readFileSync(config, 'utf8')).toBe(settings);
  });

  test('is not replaced by a flag, unless it is the default', async (context) => {
    const { play } = await setUp(context);
    const { failure } = await play({ agent: { permissions: 'read-only', args: ['--yolo'] } });
    expect(failure).toEqual({ kind: 'broken', message: expect.stringContaining('--yolo') });
  });
});
