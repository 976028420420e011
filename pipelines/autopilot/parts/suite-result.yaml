version: 1
name: suite-result
description: What one run of one suite showed, beside an earlier run
inherit: true

inputs:
  suite: {type: map}
  exit_code: {type: int}
  tests: {type: map}
  coverage: {type: map}
  output: {}
  before: {type: map}
  look_for: {type: list}
  needs_tests: {type: bool}

let:
  skipped: {each: case, in: inputs.tests.cases, where: case.result == 'skipped', select: case.name}
  broken: {each: case, in: inputs.tests.cases, where: case.result == 'error', select: case.name}
  files_with_errors: inputs.output | lines | map('search', file_and_line) | select | unique

phases:
  - id: has_tests
    when: inputs.needs_tests
    assert: inputs.tests.total > 0
    message: |
      The suite `{{ inputs.suite.id }}` found no tests, so it could prove nothing. Mend its command, commit a first test,
      or take it out of `test_suites` in .claude/autopilot.config.yaml. It ran as: {{ inputs.suite.measured }}
      {{ inputs.output }}

outputs:
  suite: inputs.suite.id
  kind: inputs.suite.kind
  # Where this is false, the numbers are all 0 and only `passes` is known.
  counted: inputs.suite.junit != ''
  passes: inputs.exit_code == 0 and inputs.tests.failed + inputs.tests.errors == 0
  total: inputs.tests.total
  passed: inputs.tests.passed
  failed: inputs.tests.failed
  errors: inputs.tests.errors
  skipped: inputs.tests.skipped
  coverage: inputs.coverage.percent | default(none)
  added: inputs.tests.total - inputs.before.total | default(0)
  newly_failed: inputs.tests.failed - inputs.before.failed | default(0)
  newly_broken: inputs.tests.errors - inputs.before.errors | default(0)
  newly_skipped: inputs.tests.skipped - inputs.before.skipped | default(0)
  regressed: >-
    inputs.tests.passed < inputs.before.passed | default(0)
    or inputs.exit_code != 0 and inputs.before.passes | default(false)
  # Reports add classes and parameters to a test's name, so a part of one will do.
  found: inputs.look_for | select('in', inputs.tests.cases | join('\n', attribute='name')) | select
  skips: skipped[:20] | join(', ')
  broken: broken[:20] | join(', ')
  # The test files in which a type check found errors.
  tests_at_fault: "[] if inputs.suite.has_tests else files_with_errors | select('matches', test_files)"
  feedback: "'The suite `' ~ inputs.suite.id ~ '`: ' ~ inputs.output"
