description: Each night, add what was committed since the last success to CHANGELOG.md

env:
  # The first run starts where the changelog last changed, or else takes the latest 50 commits.
  LIST_COMMITS: |
    since=${PAWL_LAST_SUCCESS_COMMIT:-$(git log -1 --format=%H "$PAWL_BASE" -- CHANGELOG.md)}
    if [ -n "$since" ]; then range="^$since"; else range="-50"; fi
    git log --no-merges --format='%h %s' "$range" "$PAWL_BASE" -- . ':!CHANGELOG.md'

trigger:
  schedule: "30 3 * * *"
  if: commits=$(sh -c "$LIST_COMMITS") || exit 2; test -n "$commits"

goal: |
  Bring CHANGELOG.md up to date, under an Unreleased heading and in the style that it has. Read
  each commit, say what changed for a user, and end the entry with the commit's short hash.
  Put the hashes of commits that no user would notice in .pawl-run/left-out.txt instead.

agent: &agent claude

workspace:
  allow: [CHANGELOG.md]

steps:
  - name: commits
    run: sh -c "$LIST_COMMITS"
  - name: write
    prompt: |
      These are the commits:

      {{ steps.commits.output }}

verification:
  - name: every commit accounted for
    run: |
      commits=$(sh -c "$LIST_COMMITS") || exit 2
      for hash in $(echo "$commits" | cut -c1-7); do
        grep -qs "$hash" CHANGELOG.md .pawl-run/left-out.txt || missing="$missing $hash"
      done
      test -z "$missing" || { echo "Missing:$missing"; exit 1; }
  - name: old entries kept
    level: 2
    run: |
      ! git diff --no-color --ignore-space-at-eol "$PAWL_BASE" -- CHANGELOG.md | sed '1,/^@@/d' | grep '^-.'

stop:
  maxTurns: 3

deliver:
  - pullRequest: { title: Update the changelog, follow: true }
