description: Make the failing tests pass

goal: |
  Make the test suite pass. The tests say what is wanted, so find the fault in the code and fix
  its cause. If a test is itself wrong, do not bend the code to it: correct the test, and say why.

agent: &agent claude

workspace:
  setup: &setup npm ci

verification:
  # If this passes at the start, the run is a no-op and costs nothing.
  # A pass that needs a changed test, fixture or setting goes to a second opinion.
  - name: tests
    run: &test npm test

stop:
  maxTurns: 8
