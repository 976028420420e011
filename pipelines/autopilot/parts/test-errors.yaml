version: 1
name: test-errors
description: Gives the errors that a type checker or a linter found in tests to a worker who may edit tests
inherit: true

inputs:
  change: {type: map}
  output: {description: What the tools printed}

phases:
  - id: mend_tests
    when: inputs.output | lines | map('search', '([\\w./@-]+\\.\\w+)[:(]\\d') | select | list | matches(vars.tests + data.config.rules.test_paths)
    worker: tester
    prompt_file: ../prompts/mend-tests.md
    commit: "autopilot: mend the tests of {{ inputs.change.name }}"

outputs:
  # Whether the tools named no file but tests.
  only_tests: >-
    steps.mend_tests.status != 'skipped'
    and inputs.output | lines | map('search', '([\\w./@-]+\\.\\w+)[:(]\\d') | select
        | reject('matches', vars.tests + data.config.rules.test_paths) | list == []
