description: Add tests until line coverage reaches a target

goal: |
  Raise test coverage. Each turn, take the untested code where a fault would hurt most, and test
  what it is meant to do. If you find a bug, put it in your notes and write no test that approves of it.

agent: &agent claude

workspace:
  setup: &setup npm ci
  # Only tests may change, so deleting code or excluding it from the report gains nothing.
  allow: &tests ["**/{test,tests,__tests__}/**", "**/*.{test,spec}.*"]

# The gain is in the tests, so they are not laid back. The judge watches what happens there.
confirm:
  mayChange: *tests

verification:
  # It runs the tests, fails if they do, and prints a percentage last. A turn without a gain is rolled back.
  - name: coverage
    metric: &coverage npx --yes c8 --all --src src --reporter=text --reporter=json-summary npm test && node -p "require('./coverage/coverage-summary.json').total.lines.pct"
    direction: max
    target: 90
  # Coverage counts lines that ran, whether or not anything was checked.
  - name: real assertions
    judge: |
      Each new test asserts a result or an effect, and would fail if the code that it runs were
      wrong. No test is deleted, skipped or asserts less than before.
    agent: &reviewer codex

stop:
  maxTurns: 10
  stallAfter: 2
