# For an issue on GitHub: --input ticket="$(gh issue view 42)"
description: Turn a ticket into a pull request, with a test that is red without the fix

inputs:
  ticket:
    description: The text of the ticket

goal: |
  Resolve the ticket below. First write a test for it, and see it fail for the reason that
  the ticket gives. Then change the code until it passes.
  Write the pull request's title and text to .pawl-run/PR.md.

  {{ inputs.ticket }}

agent: &agent claude

env:
  TEST_COMMAND: &test npm test
  TEST_PATHS: (^|/)(tests?|spec|__tests__|testdata)/|[._](tests?|spec)[./]|(^|/)test[_-]

workspace:
  setup: &setup npm ci

verification:
  - name: green with the fix
    run: *test
  # This takes back all but the tests, which must then fail. It is a `wait` gate, so that it runs
  # on work that is confirmed, and the failures that it wants are not held against that work.
  # It proves something only if the suite is green at the start.
  - name: red without it
    wait: |
      set -e
      project=$PWD
      cd "$PAWL_WORKTREE"
      added=$(git -c core.quotePath=false diff --name-only --diff-filter=d "$PAWL_BASE" HEAD | grep -iE "$TEST_PATHS") ||
        { echo "No test was added in a file that matches $TEST_PATHS"; exit 1; }
      trap 'git restore --source HEAD --staged --worktree .' EXIT
      git restore --source "$PAWL_BASE" --staged --worktree .
      echo "$added" | git --literal-pathspecs restore --source HEAD --pathspec-from-file=-
      if (cd "$project" && sh -c "$TEST_COMMAND"); then echo "The new tests pass without the fix."; exit 1; fi
    timeout: 30m

stop:
  maxTurns: 6

deliver:
  - pullRequest: { maxOpen: 5, follow: true }
