description: Work through the open boxes of a Markdown checklist, one at a time

# Each item builds on the last that succeeded. One that fails is left out, and the rest go on.
forEach:
  file: &checklist TODO.md

goal: |
  Do this item of the checklist, and no other. Test what it adds. Then tick its box.

  {{ item }}

agent: &agent claude

workspace:
  setup: &setup npm ci

verification:
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  # The tick is what keeps the next run from doing the item again.
  - name: ticked
    checklist: *checklist
  - name: done
    judge: "The change does all that this item asks, and ticks no other box: {{ item }}"
    agent: &reviewer codex

# For each item.
stop:
  maxTurns: 4
