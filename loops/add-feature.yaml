description: Plan and build a feature, until a judge finds each of your criteria met

inputs:
  feature:
    description: What to add
  criteria:
    description: What must be true when it is done

goal: |
  Add this feature, with tests: {{ inputs.feature }}

  It is done when: {{ inputs.criteria }}

agent: &agent claude

workspace:
  setup: &setup npm ci

steps:
  - name: plan
    if: test "$PAWL_TURN" = 1
    agent: { runtime: *agent, permissions: read-only }
    prompt: Read the code, and say which files must change, what can be reused, and how to test each criterion.
  - name: build
    prompt: |
      Follow this plan where the code bears it out:

      {{ steps.plan.output }}

verification:
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  - name: something changed
    diff:
  - name: criteria
    judge: |
      Take these criteria one by one. For each, find the code that meets it and the test that
      shows it. Fail the work if either is missing, or is a stub.

      {{ inputs.criteria }}
    agent: &reviewer codex
  # To have the last word yourself, add:
  # - approval: Is this the feature that you wanted?

stop:
  maxTurns: 6
