description: Make the failing tests pass, without changing them

goal: |
  Make the test suite pass. The tests say what is wanted, so find the fault in the code and fix
  its cause. If a test is itself wrong, do not bend the code to it: say that you are blocked.

agent: &agent claude

workspace:
  setup: &setup npm ci
  # Whatever the agent does to these is undone before the gate runs.
  protect: &settings [package.json, .npmrc, "{jest,vitest}.config.*"]
  protectExisting: &tests ["**/{test,tests,__tests__}/**", "**/*.{test,spec}.*"]

verification:
  # If this passes at the start, the run is a no-op and costs nothing.
  - name: tests
    run: &test npm test

stop:
  maxTurns: 8
