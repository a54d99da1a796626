import { describe, expect, it } from 'vitest';
import { errorsOf, GATES, GOAL, planOf } from '../helpers.js';

const SPEC = `${GOAL}${GATES}agent: { runtime: scripted, script: play.yaml }\n`;
const beside = (script) => ({ file: 'loops/fix.yaml', files: { 'loops/play.yaml': script } });

describe('a script', () => {
  it('is compiled into the plan', () => {
    const script = `turns:
  - - say: Looking at it.
    - write: { path: ./src/a.js, content: "{{ inputs.x }}" }
    - delete: old.js
    - run: npm run codegen
    - delay: 200ms
    - usage: { inputTokens: 100, outputTokens: 20, costUsd: 0.4 }
    - error: { message: Limit, kind: usage-limit, times: 2, retryAfter: 5s }
    - error: Overloaded
  - []
`;
    expect(planOf(SPEC, beside(script)).steps[0].agent.script).toStrictEqual({
      turns: [
        [
          { kind: 'say', text: 'Looking at it.' },
          { kind: 'write', path: 'src/a.js', content: '{{ inputs.x }}' },
          { kind: 'delete', path: 'old.js' },
          { kind: 'run', command: 'npm run codegen' },
          { kind: 'delay', ms: 200 },
          { kind: 'usage', inputTokens: 100, outputTokens: 20, costUsd: 0.4 },
          { kind: 'error', message: 'Limit', errorKind: 'usage-limit', times: 2, retryAfterMs: 5000 },
          { kind: 'error', message: 'Overloaded', errorKind: 'transient' },
        ],
        [],
      ],
    });
  });

  it("has its errors reported in its own file, after the spec's", () => {
    const script = `turns:
  - - sya: Hello
    - write: { path: ../outside }
    - delete: ./
    - { say: a, run: b }
    - dance: now
`;
    expect(errorsOf(`${SPEC}version: 2`, beside(script))).toEqual([
      expect.stringContaining('loops/fix.yaml:5:10: '),
      expect.stringMatching(/^loops\/play.yaml:2:7: .*Did you mean `say`/s),
      expect.stringMatching(/^loops\/play.yaml:3:22: .*inside the repository/),
      expect.stringMatching(/^loops\/play.yaml:4:15: .*must name a file/),
      expect.stringMatching(/^loops\/play.yaml:5:7: .*only one of them/),
      expect.stringMatching(/^loops\/play.yaml:6:7: .*`say`, `write`/s),
    ]);
  });

  it('needs a turn', () => {
    expect(errorsOf(SPEC, beside('{"turns": []}'))).toEqual([expect.stringContaining('`turns` is empty')]);
  });

  it('is reported in the spec when it cannot be read', () => {
    expect(errorsOf(SPEC)).toEqual([expect.stringMatching(/^fix.yaml:4:37: .*no such file/)]);
  });
});
