description: One agent builds, and another vendor's reviews until it has no objection

inputs:
  task:
    description: What to build or change

goal: "{{ inputs.task }}"

agent: &agent claude

workspace:
  setup: &setup npm ci

verification:
  - name: tests
    run: &test npm test
    # Tests that are red at the start may stay red, and no other.
    knownFailures: allow
  # A change that is too large to review gets no real review.
  - name: reviewable
    diff: { maxLines: 800 }
  # The reviewer is asked only when those pass. It sees the diff, and nothing that the builder said.
  - name: review
    judge: |
      Review this as a pull request that you would have to maintain. Fail it for a part of the
      task left undone, a bug, a security hole, an unhandled error, or new behaviour without a
      test. Name the file and line of each. Do not fail it for matters of taste.
    agent: &reviewer codex

stop:
  maxTurns: 5
