goal: Make the tests pass by fixing slugify.mjs.
agent:
  runtime: scripted
  script: script.yaml
workspace:
  protect: [slugify.test.mjs]
verification:
  - name: tests
    run: node --test
