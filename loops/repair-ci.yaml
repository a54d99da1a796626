# Needs gh, and GitHub Actions that run on a push to any branch. Start it on the commit that is red.
description: Repair a red build, push, and wait for CI itself to pass

trigger:
  # A green build is a no-op. One that is still going, or that gh cannot see, fails the run.
  if: node "$PAWL_SPEC_DIR/repair-ci/status.mjs" "$PAWL_BASE"; case $? in 0) exit 1 ;; 1) exit 0 ;; *) exit 2 ;; esac

goal: |
  CI fails on this commit, and its log is in .pawl-run/ci.log. Find the first real error,
  reproduce it here if you can, and fix its cause.

agent: &agent claude

workspace:
  setup: &setup npm ci

steps:
  - name: log
    if: test "$PAWL_TURN" = 1
    credentials: true
    run: node "$PAWL_SPEC_DIR/repair-ci/status.mjs" "$PAWL_BASE" > .pawl-run/ci.log; test $? = 1
  - name: repair

verification:
  # Nothing is pushed until these two pass.
  - name: tests
    run: &test npm test
  # A changed workflow could pass by checking nothing, and would run with your secrets.
  - name: workflows untouched
    level: 2
    run: git diff --exit-code --stat "$PAWL_BASE" HEAD -- :/.github
  # Each workflow that was red must pass. Waiting costs nothing, and a failure's log goes into the next prompt.
  - name: ci
    start: git push origin HEAD
    wait: node "$PAWL_SPEC_DIR/repair-ci/status.mjs" "$(git rev-parse HEAD)"
    credentials: true
    every: 1m
    timeout: 2h

stop:
  maxTurns: 4

deliver:
  - pullRequest: { title: Repair CI, follow: true }
