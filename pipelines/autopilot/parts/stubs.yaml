version: 1
name: stubs
description: Declares what new tests need in order to compile and load, with no behaviour
inherit: true

inputs:
  stubs: {type: list}

phases:
  - id: declare
    worker: implementer
    prompt_file: ../prompts/stubs.md
