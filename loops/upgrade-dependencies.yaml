description: Upgrade each outdated dependency in a pull request of its own

trigger:
  schedule: "0 4 * * MON"

env:
  TEST_COMMAND: &test npm test
  # Prints one name a line. Filter it with grep to hold a package back.
  LIST_OUTDATED: &outdated list=$(npm outdated --parseable) || test -n "$list" && echo "$list" | cut -f4 -d":" | sed 's/@[^@]*$//' | sort -u

forEach:
  run: *outdated
  separate: true

goal: |
  Move to the latest version of {{ item }}. Read what changed in it, and adapt the code to that.
  Do not go back to an older version, or upgrade anything that this one does not need.

agent: &agent claude

workspace:
  setup: &setup npm ci

steps:
  - name: upgrade
    run: &upgrade npm install "$PAWL_ITEM@latest"
  # Most upgrades break nothing, and then no agent is paid.
  - name: adapt
    if: test "$PAWL_TURN" != 1 || ! sh -c "$TEST_COMMAND"

verification:
  # In a clean checkout, so that the committed lock file is what counts.
  - name: upgraded
    fresh: true
    run: list=$(sh -c "$LIST_OUTDATED") && ! echo "$list" | grep -Fx -- "$PAWL_ITEM"
  - name: tests
    run: *test
  # Dropping the package would pass both of those, so a judge looks whenever the agent has worked.
  - name: adapted
    if: test -e .pawl-run/steps/adapt.txt
    judge: |
      The code is adapted to the new {{ item }}. Fail the work if it removes or replaces that
      dependency, or changes which tests run or how.
    agent: &reviewer codex

stop:
  maxTurns: 3

# Merge or close these within the week: the next run does not know which packages they cover.
deliver:
  - pullRequest: { title: "Upgrade {{ item }}", maxOpen: 5, follow: true }
