# Keep this spec and its folder out of git, where the agent would find the held-out cases.
# Put your own cases in improve-prompt/examples.jsonl and improve-prompt/held-out/cases.jsonl.
description: Improve a prompt against cases that the agent never sees

goal: |
  Improve the prompt, so that a model gives the expected answer to more inputs. It is scored on
  other cases than those you see: state the rule behind the examples, and do not list them.

agent: &agent claude

env:
  PROMPT_FILE: &prompt prompt.md
  # Gets the prompt and one case on standard input, and prints the answer. Pawl does not count its cost.
  ASK_COMMAND: &ask claude -p

workspace:
  repo: &repo ../my-project
  allow: [*prompt]

steps:
  - name: examples
    run: node "$PAWL_SPEC_DIR/improve-prompt/score.mjs" "$PAWL_SPEC_DIR/improve-prompt/examples.jsonl"
  - name: rewrite
    prompt: |
      This is how the prompt does on the examples:

      {{ steps.examples.output }}

verification:
  # The percentage of right answers. With few cases or a model that varies, add `samples: 3`.
  - name: held-out cases
    metric: node "$PAWL_SPEC_DIR/improve-prompt/score.mjs" cases.jsonl
    hidden: true
    files: improve-prompt/held-out
    direction: max
    target: 90

# Each turn that is kept or rolled back tells a little about the held-out cases, so allow few.
stop:
  maxTurns: 6
