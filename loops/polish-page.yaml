description: Improve a page until a judge scores it 85 of 100

inputs:
  page:
    description: The page's file, such as README.md or site/index.html

goal: |
  Improve {{ inputs.page }} for someone who reads it for the first time. Each turn, mend what the
  reviewer finds worst. Keep every fact true to the code.

agent: &agent claude

workspace:
  setup: "true"

verification:
  - name: small
    diff: { maxFiles: 5 }
  # The page is scored before any work too. A turn that does not raise its score is rolled back.
  - name: page
    judge: |
      Score {{ inputs.page }} out of 100, with 25 for each of these. Its first screen says what
      this is and who it is for. Each claim agrees with the code. A reader can act on it without
      looking elsewhere. Nothing in it could go without loss. Fail it for any false claim.
    score: { target: 85, minGain: 2 }
    agent: &reviewer codex

stop:
  maxTurns: 8
  stallAfter: 3
