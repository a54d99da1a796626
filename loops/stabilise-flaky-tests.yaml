description: Find why tests fail now and then, and remove the cause

goal: |
  The tests fail only some of the time. Find out why: shared state, order, clocks, randomness,
  a race, or the network. Remove that cause, in the code or in the test.

agent: &agent claude

workspace:
  setup: &setup npm ci

# The cause is often in the tests, so they are not laid back. The judge watches what happens there.
confirm:
  mayChange: &tests ["**/{test,tests,__tests__}/**", "**/*.{test,spec}.*"]

verification:
  # A test that fails one time in ten gets through 20 runs 12% of the time, and through 50 runs 0.5%.
  # To afford more, narrow the command to the tests that you suspect.
  - name: steady
    run: &test npm test
    repeat: 20
  - name: cause removed
    judge: |
      The change removes a cause of flakiness. Fail it if a test is deleted, skipped, retried or
      asserts less than before, or if the fix is only a longer sleep or timeout.
    agent: &reviewer codex

stop:
  maxTurns: 5
