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
    run: '"$PAWL_BIN" forge checks "$PAWL_BASE" --failed > .pawl-run/ci.log'
  - name: repair

verification:
  # Nothing is pushed until these two pass.
  - name: tests
    run: &test npm test
  # A changed workflow could pass by checking nothing, and would run with your secrets.
  - name: workflows untouched
    level: 2
    run: git diff --exit-code --stat "$PAWL_BASE" HEAD -- :/.github :/.gitea :/.forgejo :/.gitlab :/.gitlab-ci.yml
  # Every check on the branch must pass, and one that was red among them. A failure's log goes into the next prompt.
  - name: ci
    start: git push origin HEAD
    wait: '"$PAWL_BIN" forge checks --repairs "$PAWL_BASE"'
    credentials: true
    every: 1m
    timeout: 2h

stop:
  maxTurns: 4

deliver:
  - pullRequest: { title: Repair CI, follow: true }
