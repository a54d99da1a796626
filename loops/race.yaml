description: Race two agents at one task, and keep the first work that passes

inputs:
  task: { description: What to build or fix }

goal: |
  {{ inputs.task }}

  Add tests for what you change, and keep the rest of the suite passing.

# Each works in a worktree of its own, from the same base. The loser is cancelled, and its branch is kept.
candidates:
  - &agent claude
  - &rival codex

workspace:
  setup: &setup npm ci

verification:
  - name: tests
    run: &test npm test
  # The tests pass before the work too, so a judge says whether it is done. The same one judges both.
  - name: done
    judge: The task is done in full, and a test would fail without the change.
    agent: &reviewer codex

# The caps on cost and tokens are for both together. Turns are for each.
stop:
  maxTurns: 6
