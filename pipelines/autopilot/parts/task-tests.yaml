version: 1
name: task-tests
description: A task's tests, before its code. In TDD mode this is RED, and they must fail on an assertion
inherit: true

inputs:
  change: {type: map}
  task: {type: map}
  before: {type: list}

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
            max: "{{ data.config.phases.implementation.serial_task.max_retries_per_task + 1 }}"
            steps:
              - id: write_tests
                worker: tester
                tier:
                  - {when: "'critical' in inputs.task.tags", tier: deep, reason: the task is critical}
                  - tier: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].tier }}"
                    reason: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].reason }}"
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
                with: {group: "{{ 'tdd' if inputs.change.tdd else 'quick' }}", purpose: red, before: "{{ inputs.before }}"}
              - id: zero_skip
                when: data.config.phases.reporting.zero_skip_required
                assert: steps.tests.outputs.results | selectattr('newly_skipped', 'gt', 0) | list == []
                message: "No test may be skipped, and these were: {{ steps.tests.outputs.results | selectattr('skipped') | join(', ', attribute='skips') }}"
              - id: by_assertion
                when: inputs.change.tdd
                assert: >-
                  steps.tests.outputs.results | selectattr('newly_broken', 'gt', 0) | list == []
                  and steps.tests.outputs.results | selectattr('counted') | rejectattr('total') | list == []
                message: >-
                  RED must fail on an assertion, but these broke in another way:
                  {{ steps.tests.outputs.results | selectattr('errors') | join(', ', attribute='broken') or 'the whole suite' }}.
                  Mend the tests, or name under `stubs` what they need to exist.
              - id: is_red
                when: inputs.change.tdd
                assert: >-
                  steps.tests.outputs.results | selectattr('newly_failed', 'gt', 0) | list != []
                  or steps.tests.outputs.results | rejectattr('counted') | rejectattr('passes') | list != []
                message: RED must fail, but the tests pass without the task's code. Test what does not work yet.
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at task {{ inputs.task.id }}."
  - id: claim
    when: inputs.change.tdd and (steps.tests.outputs.results or []) | rejectattr('counted') | rejectattr('passes') | list != []
    gate: soft
    reason: RED of task {{ inputs.task.id }} failed, but with no JUnit report it is the agent's claim that an assertion did.

outputs:
  tests: steps.tests.outputs.results
  verified: steps.is_red.status == 'ok'
