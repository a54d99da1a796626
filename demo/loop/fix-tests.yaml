goal: Make the tests pass by fixing slugify.mjs.
agent:
  runtime: scripted
  script: script.yaml
verification:
  - name: tests
    run: node --test
