description: Make one small clean-up a turn, until a judge finds none left

inputs:
  what:
    description: What to clean up
    default: dead code, duplicated logic, and comments that are no longer true

goal: |
  Clean up this in the project: {{ inputs.what }}

  Make one small clean-up in each turn, and change no behaviour.

agent: &agent claude

workspace:
  setup: &setup npm ci

# Each turn must pass these. One that does is kept, however the run ends.
verification:
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  - name: review
    judge: |
      Every change makes the code simpler, and none changes what it does or a public interface.
      Do not fail the work for clean-ups that are still to do.
    agent: &reviewer codex

# Asked only after a sound turn. Its findings are the next turn's work.
until:
  - name: none left
    judge: |
      Read the project, and not only the changes. Pass if none of this is left that is clearly
      worth a change: {{ inputs.what }}. Otherwise name at most three places.
    agent: *reviewer

stop:
  maxTurns: 12
