version: 1
name: task-code
description: A task's code, with the tests out of reach. In TDD mode this is GREEN
inherit: true

inputs:
  change: {type: map}
  task: {type: map}
  before: {type: list}

let:
  results: steps.tests.outputs.results
  regressed: results | selectattr('regressed')

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: blocked.yaml
          with: {gate: "Task {{ inputs.task.id }}", why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          # With a commit of its own, the project's hooks judge each round before its tests run.
          commit: "autopilot: {{ inputs.task.id }} {{ inputs.task.title }}"
          loop:
            max: "{{ most_tries }}"
            steps:
              - id: implement
                worker: implementer
                let:
                  route: routing.phase_5.attempts[inputs.change.complexity][round.number - 1]
                tier:
                  - {when: "'critical' in inputs.task.tags", tier: deep, reason: the task is critical}
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
                prompt_file: ../prompts/implement.md
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ steps.gate.base }}"}
              - id: tests
                use: suites.yaml
                with: {group: "{{ 'tdd' if uses_tdd else 'quick' }}", purpose: progress, before: "{{ inputs.before }}"}
              # Phase 4 wrote the tests of later tasks too, and those still fail.
              - id: no_regression
                when: is_full and not uses_tdd
                assert: regressed == []
                message: |
                  Tests that passed before the implementation began now fail.
                  {{ regressed | join('\n\n', attribute='feedback') }}
              - id: is_green
                when: steps.no_regression.status == 'skipped'
                use: green.yaml
                with: {results: "{{ results }}", no_skips: false}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at task {{ inputs.task.id }}."

outputs:
  tests: results
  verified: steps.blocked.outputs.choice != 'override'
  retries: steps.gate.receipts | length - 1
