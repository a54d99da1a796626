description: Plan a task, wait until you approve the plan, and only then build it

inputs:
  task:
    description: What to build or change

goal: "{{ inputs.task }}"

agent: &agent claude

workspace:
  setup: &setup npm ci

steps:
  # Only a yes can leave this file, so a turn that only mends the build neither plans nor asks again.
  - name: plan
    if: test ! -e .pawl-run/steps/ok.txt
    agent: { runtime: *agent, permissions: read-only }
    prompt: Read the code, and say in under 500 words which files must change, how, and how you will test it.
  # Answer with `pawl approve RUN`, or `pawl reject RUN -m TEXT` for another plan. Waiting costs nothing.
  - name: ok
    if: test ! -e .pawl-run/steps/ok.txt
    ask: |
      Build this?

      {{ steps.plan.output }}
    timeout: 7d
  - name: build
    prompt: |
      A person has approved this plan. Build it, with tests, and nothing else.

      {{ steps.plan.output }}

      {{ steps.ok.output }}

verification:
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  - name: something changed
    diff:
  - name: as planned
    judge: |
      The work meets the goal, has tests, and keeps to this plan and to any remark after it.

      {{ steps.plan.output }}

      {{ steps.ok.output }}
    agent: &reviewer codex

# Each plan that you reject takes a turn.
stop:
  maxTurns: 8
