version: 1
name: task-code
description: A task's code, with the tests out of reach. In TDD mode this is GREEN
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
          with: {gate: "Task {{ inputs.task.id }}", why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          # With a commit of its own, the project's hooks judge each round before its tests run.
          commit: "autopilot: {{ inputs.task.id }} {{ inputs.task.title }}"
          loop:
            max: "{{ data.config.phases.implementation.serial_task.max_retries_per_task + 1 }}"
            steps:
              - id: implement
                worker: implementer
                tier:
                  - {when: "'critical' in inputs.task.tags", tier: deep, reason: the task is critical}
                  - tier: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].tier }}"
                    reason: "{{ data.config.routing.phase_5.attempts[inputs.change.complexity][round.number - 1].reason }}"
                prompt_file: ../prompts/implement.md
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ steps.gate.base }}"}
              - id: tests
                use: suites.yaml
                with: {group: "{{ 'tdd' if inputs.change.tdd else 'quick' }}", purpose: progress, before: "{{ inputs.before }}"}
              # Phase 4 wrote the tests of later tasks too, and those still fail.
              - id: no_regression
                when: inputs.change.mode == 'full' and not inputs.change.tdd
                assert: steps.tests.outputs.results | selectattr('regressed') | list == []
                message: |
                  Tests that passed before the implementation began now fail.
                  {{ steps.tests.outputs.results | selectattr('regressed') | join('\n\n', attribute='feedback') }}
              - id: is_green
                when: steps.no_regression.status == 'skipped'
                use: green.yaml
                with: {results: "{{ steps.tests.outputs.results }}", no_skips: false}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: "Abandoned at task {{ inputs.task.id }}."

outputs:
  tests: steps.tests.outputs.results
  verified: steps.blocked.outputs.choice != 'override'
  retries: steps.gate.receipts | length - 1
