description: Mend the README until a newcomer can follow it in a fresh clone

goal: |
  Make the README true and complete for someone who has just cloned this repository: what to
  install, and how to build it, test it and use it once. Run each command before you write it down.

agent: &agent claude

workspace:
  # Nothing is installed beforehand, since the README must say how.
  setup: "true"
  allow: ["**/*.md", "docs/**"]

verification:
  - file: README.md
  # It gets a shell in a checkout that is thrown away.
  - name: newcomer
    judge: |
      Follow only the README, as a new user. Type each command as it is written, and use nothing
      that you know of this kind of project. Leave out steps that need an account or publish
      anything. Fail it for each command that fails, and for each step that you had to guess.
    act: true
    agent: &reviewer codex

stop:
  maxTurns: 4
