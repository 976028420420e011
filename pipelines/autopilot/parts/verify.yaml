version: 1
name: verify
description: Repairs the code until every suite passes. This gate cannot be overridden
inherit: true

inputs:
  change: {type: map}
  gate: {description: Its name for people}
  before: {type: list, description: Results whose tests must all still run}
  no_new_skips: {type: bool, default: false, description: Whether a test that has been added since must run too}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: blocked.yaml
          with: {gate: "{{ inputs.gate }}", why: "{{ round.feedback }}"}
        - id: attempt
          when: steps.blocked.outputs.choice != 'abandon'
          loop:
            max: "{{ data.config.phases.implementation.serial_task.max_retries_per_task + 1 }}"
            steps:
              - id: test_errors
                when: round.number > 1
                use: test-errors.yaml
                with:
                  change: "{{ inputs.change }}"
                  output: >-
                    {{ (round.history[-1].steps.tests.outputs.results or []) | selectattr('tests_at_fault')
                       | join('\n\n', attribute='feedback') }}
              - id: repair
                when: >-
                  steps.blocked.outputs.choice == 'fix' if round.number == 1
                  else not steps.test_errors.outputs.only_tests
                       or round.history[-1].steps.tests.outputs.results | rejectattr('passes') | rejectattr('tests_at_fault') | list != []
                worker: implementer
                tier:
                  - tier: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].tier }}"
                    reason: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].reason }}"
                prompt_file: ../prompts/repair.md
                commit: "autopilot: repair {{ inputs.change.name }}"
              - id: tests
                use: suites.yaml
                with: {purpose: gate, before: "{{ inputs.before }}"}
              - id: green
                use: green.yaml
                with:
                  results: "{{ steps.tests.outputs.results }}"
                  no_skips: "{{ data.config.phases.reporting.zero_skip_required and inputs.change.mode == 'full' }}"
              - id: none_set_aside
                when: inputs.no_new_skips
                assert: steps.tests.outputs.results | selectattr('newly_skipped', 'gt', 0) | list == []
                message: "Skipping a test is no repair. Skipped: {{ steps.tests.outputs.results | selectattr('skipped') | join(', ', attribute='skips') }}"
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at {{ inputs.gate }}."

outputs:
  tests: steps.tests.outputs.results
  first_try: steps.gate.rounds | length == 1 and steps.attempt.rounds | length == 1
