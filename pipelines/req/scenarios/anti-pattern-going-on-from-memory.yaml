description: A checkpoint is a claim. Its evidence is checked again, and what fails is redone
extends: anti-pattern-redoing-passed-stages.yaml
files:
  app.txt: broken
  docs/req/7/design.md: ""
expect:
  status: succeeded
  steps: {"dev/rounds[1]/ci": failed, "dev/rounds[2]/ci": ok}
  calls: {discuss: 0, specify: 0, design: 1, code: 1, review: 1}
  prompts: {code: broken}
  state: {ran: false, staging: Hello NAME}
