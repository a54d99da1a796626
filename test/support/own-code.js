import { expect } from 'vitest';

const REWRITE = `git grep -l theirs | xargs perl -pi -e 's/theirs/ours/'`;

/** Each probe prints `theirs`, until it sees the agent's work. It must, in the worktree and in a clean checkout. */
export async function expectOwnCode(project, probes, { agent = 'true', ...spec } = {}) {
  const lines = Object.entries(probes).map(([name, probe]) => `echo "${name} $(${probe})"`);
  const run = await project.run({
    agent: `${REWRITE} && ${agent}`,
    gate: `seen=$(${lines.join('; ')}); echo "$seen" > "$OUT/seen-$PAWL_TURN-$(basename "$PAWL_WORKTREE")"; ! echo "$seen" | grep -v ours`,
    stop: { maxTurns: 1 },
    ...spec,
    workspace: { setup: 'true', ...spec.workspace },
  });
  const all = (word) => Object.keys(probes).map((name) => `${name} ${word}`);
  const seen = [`0-${run.id}`, `1-${run.id}`, '1-checkout'].map((name) => project.lines(`seen-${name}`));
  expect(seen, run.reason).toEqual([all('theirs'), all('ours'), all('ours')]);
  expect(run.state).toBe('success');
  expect(project.sh('git status --porcelain')).toBe('');
}
