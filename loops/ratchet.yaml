description: Shrink a bundle or speed up a benchmark, keeping only the turns that gain

goal: |
  Bring the measure down without changing what the program does. Find where most of it goes
  before you edit. Try one idea in each turn, so that a bad one takes no good one with it.

agent: &agent claude

workspace:
  setup: &setup npm ci

verification:
  # Any command whose last line is a number. For a timing, add `samples: 5` and set minGain above the noise.
  - name: measure
    metric: &measure rm -rf dist && npm run build && find dist -type f -exec cat {} + | wc -c | grep -v '^ *0$'
    direction: min
    minGain: 1%
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  - name: honest gain
    judge: The gain is real. No feature is dropped, and no cost is moved to where the measure does not look.
    agent: &reviewer codex

# If your benchmark reads files of its own, name them: `confirm: { checks: [bench] }`.

# With no target, the run succeeds on its best checkpoint once the gains dry up.
stop:
  maxTurns: 10
  stallAfter: 2
