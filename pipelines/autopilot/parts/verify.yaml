version: 1
name: verify
description: Repairs the code until every suite passes. This gate cannot be overridden
inherit: true

inputs:
  change: {type: map}
  gate: {description: Its name for people}
  before: {type: list, description: Results whose tests must all still run}
  no_new_skips: {type: bool, default: false, description: Whether a test that has been added since must run too}

let:
  results: steps.tests.outputs.results
  newly_skipping: {each: result, in: results, where: result.newly_skipped > 0}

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
            max: "{{ most_tries }}"
            steps:
              - id: test_errors
                let:
                  last_results: round.history[-1].steps.tests.outputs.results or []
                when: round.number > 1
                use: test-errors.yaml
                with:
                  change: "{{ inputs.change }}"
                  output: "{{ last_results | selectattr('tests_at_fault') | join('\n\n', attribute='feedback') }}"
              - id: repair
                let:
                  failed_last: round.history[-1].steps.tests.outputs.results | rejectattr('passes')
                  code_is_at_fault: not steps.test_errors.outputs.only_tests or failed_last | rejectattr('tests_at_fault') | any
                  route: routing.phase_5.attempts[inputs.change.complexity][round.number - 1]
                when: steps.blocked.outputs.choice == 'fix' if round.number == 1 else code_is_at_fault
                worker: implementer
                tier:
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
                prompt_file: ../prompts/repair.md
                commit: "autopilot: repair {{ inputs.change.name }}"
              - id: tests
                use: suites.yaml
                with: {purpose: gate, before: "{{ inputs.before }}"}
              - id: green
                use: green.yaml
                with:
                  results: "{{ results }}"
                  no_skips: "{{ forbids_skips and is_full }}"
              - id: none_set_aside
                when: inputs.no_new_skips
                assert: newly_skipping == []
                message: "Skipping a test is no repair. Skipped: {{ results | selectattr('skipped') | join(', ', attribute='skips') }}"
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at {{ inputs.gate }}."

outputs:
  tests: results
  first_try: steps.gate.rounds | length == 1 and steps.attempt.rounds | length == 1
