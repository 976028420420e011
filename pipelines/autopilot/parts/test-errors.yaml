version: 1
name: test-errors
description: Gives the errors that a type checker or a linter found in tests to a worker who may edit tests
inherit: true

inputs:
  change: {type: map}
  output: {description: What the tools printed}

let:
  files_with_errors: inputs.output | lines | map('search', file_and_line) | select

phases:
  - id: mend_tests
    when: files_with_errors is matches(test_files)
    worker: tester
    prompt_file: ../prompts/mend-tests.md
    commit: "autopilot: mend the tests of {{ inputs.change.name }}"

outputs:
  # Whether the tools named no file but tests.
  only_tests: steps.mend_tests.status != 'skipped' and files_with_errors | reject('matches', test_files) == []
