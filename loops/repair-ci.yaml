# Needs your forge's token, and CI that runs on a push to any branch. Start it on the commit that is red.
description: Repair a red build, push, and wait for CI itself to pass

trigger:
  # A green build is a no-op. One that is still going, or that the token cannot see, fails the run.
  if: '"$PAWL_BIN" forge checks "$PAWL_BASE" --failed'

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
    # A later round on the pull request may stand on a base that is no longer red.
    run: '"$PAWL_BIN" forge checks "$PAWL_BASE" --failed > .pawl-run/ci.log || test -s .pawl-run/ci.log'
  - name: repair

verification:
  # Nothing is pushed until these two pass.
  - name: tests
    run: &test npm test
  # A changed workflow could pass by checking nothing, and would run with your secrets.
  - name: workflows untouched
    level: 2
    run: git diff --exit-code --stat "$PAWL_BASE" HEAD -- :/.github :/.gitea :/.forgejo :/.gitlab :/.gitlab-ci.yml
  # Every check on the branch must pass. A failure's log goes into the next prompt.
  - name: ci
    start: git push origin HEAD
    wait: '"$PAWL_BIN" forge checks'
    credentials: true
    every: 1m
    timeout: 2h
  # If none of the red checks runs on a branch, nothing shows a repair, and the run is left to a person.
  - name: was red
    wait: '"$PAWL_BIN" forge checks --repairs "$PAWL_BASE"'
    credentials: true
    every: 1m
    timeout: 10m

stop:
  maxTurns: 4

deliver:
  - pullRequest: { title: Repair CI, follow: true }
