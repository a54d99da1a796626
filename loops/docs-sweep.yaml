description: Each night, correct the docs where the code has moved on

trigger:
  schedule: "0 3 * * *"
  # No commits since the last sweep, no agent.
  if: test "$PAWL_BASE" != "$PAWL_LAST_SUCCESS_COMMIT"

goal: |
  Find where the documentation disagrees with the code, and correct the documentation.
  {% if lastSuccess %}Start from `git diff {{ lastSuccess.commit }} HEAD`.{% else %}Start from the README.{% endif %}
  Check commands, options, defaults, examples and links. Leave what is true as it is written;
  if all of it is, change nothing.

agent: &agent claude

workspace:
  allow: ["**/*.{md,mdx,rst}", "!**/{AGENTS,CLAUDE,CHANGELOG}.md"]

verification:
  - name: links
    run: node "$PAWL_SPEC_DIR/docs-sweep/links.mjs"
  - name: true to the code
    judge: Check each changed statement against the code. Fail what is false, or only reworded. An empty diff passes.
    agent: &reviewer codex

stop:
  maxTurns: 3

# Nothing is opened without a change, and no sweep starts while the last one's is open.
deliver:
  - pullRequest: { title: Bring the docs up to date, follow: true }
