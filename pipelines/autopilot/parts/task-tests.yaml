version: 1
name: task-tests
description: A task's tests, before its code. In TDD mode this is RED, and they must fail on an assertion
inherit: true

inputs:
  change: {type: map}
  task: {type: map}
  before: {type: list}

let:
  results: steps.tests.outputs.results
  newly_skipping: {each: result, in: results, where: result.newly_skipped > 0}
  newly_failing: {each: result, in: results, where: result.newly_failed > 0}
  failing_uncounted: {each: result, in: results, where: not result.counted and not result.passes}
  # The suites in which a test, or all of them, failed in another way than by an assertion.
  broken: {each: result, in: results, where: result.newly_broken > 0 or result.counted and result.total == 0}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: blocked.yaml
          with: {gate: "Writing the tests of task {{ inputs.task.id }}", why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          loop:
            max: "{{ most_tries }}"
            steps:
              - id: write_tests
                worker: tester
                let:
                  route: routing.phase_5.attempts[inputs.change.complexity][round.number - 1]
                tier:
                  - {when: "'critical' in inputs.task.tags", tier: deep, reason: the task is critical}
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
                prompt_file: ../prompts/task-tests.md
                outputs: {stubs: [string]}
              - id: old_tests
                use: old-tests.yaml
                with:
                  base: "{{ steps.gate.base }}"
                  told: "{{ steps.blocked.status != 'skipped' or 'failed' in round.history | map(attribute='steps.old_tests.status') }}"
                  explanation: "{{ steps.write_tests.summary }}"
              - id: stubs
                when: steps.write_tests.outputs.stubs != []
                use: stubs.yaml
                with: {stubs: "{{ steps.write_tests.outputs.stubs }}"}
              - id: tests
                use: suites.yaml
                with: {group: "{{ 'tdd' if uses_tdd else 'quick' }}", purpose: red, before: "{{ inputs.before }}"}
              - id: zero_skip
                when: forbids_skips
                assert: newly_skipping == []
                message: "No test may be skipped, and these were: {{ results | selectattr('skipped') | join(', ', attribute='skips') }}"
              - id: by_assertion
                when: uses_tdd
                assert: broken == []
                message: >-
                  RED must fail on an assertion, but these broke in another way:
                  {{ results | selectattr('errors') | join(', ', attribute='broken') or 'the whole suite' }}.
                  Mend the tests, or name under `stubs` what they need to exist.
              - id: is_red
                when: uses_tdd
                assert: newly_failing | any or failing_uncounted | any
                message: RED must fail, but the tests pass without the task's code. Test what does not work yet.
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at task {{ inputs.task.id }}."
  - id: claim
    when: uses_tdd and failing_uncounted | any
    gate: soft
    reason: RED of task {{ inputs.task.id }} failed, but with no JUnit report it is the agent's claim that an assertion did.

outputs:
  tests: results
  verified: steps.is_red.status == 'ok'
