version: 1
name: mend
description: Answers what a late gate found, with code and, where they are lacking, more tests
inherit: true

inputs:
  change: {type: map}
  feedback: {}

phases:
  - id: mend
    worker: implementer
    prompt_file: ../prompts/mend.md
    outputs: {tests_needed: string}
  - id: more_tests
    when: steps.mend.outputs.tests_needed | trim != ''
    on_failure: revert
    steps:
      - id: add_tests
        worker: tester
        prompt_file: ../prompts/add-tests.md
      - id: old_tests
        use: old-tests.yaml
        with: {base: "{{ steps.more_tests.base }}", told: false, explanation: "{{ steps.add_tests.summary }}"}

commit: "autopilot: mend {{ inputs.change.name }}"
