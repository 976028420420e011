version: 1
name: task
description: One task. Its tests unless phase 4 wrote them, then its code, and in TDD mode a refactoring
inherit: true

inputs:
  change: {type: map}
  task: {type: map}
  before: {type: list}

phases:
  - id: red
    when: (uses_tdd or not is_full) and 'no-test' not in inputs.task.tags
    use: task-tests.yaml
    with: &given {change: "{{ inputs.change }}", task: "{{ inputs.task }}", before: "{{ inputs.before }}"}

  - id: green
    use: task-code.yaml
    with: {<<: *given, before: "{{ steps.red.outputs.tests or inputs.before }}"}

  - id: idle
    when: steps.green.changed_files == [] or steps.red.status != 'skipped' and steps.red.changed_files == []
    gate: soft
    reason: >-
      Task {{ inputs.task.id }} is ticked, but {{ 'no code' if steps.green.changed_files == [] else 'no test' }} was
      written for it.

  - id: refactor
    when: uses_tdd and implementation.tdd_refactor and steps.red.status != 'skipped' and steps.green.outputs.verified
    on_failure: revert
    steps:
      - id: tidy
        worker: implementer
        prompt_file: ../prompts/refactor.md
        diff_from: "{{ steps.green.base }}"
      - id: still_green
        when: steps.tidy.changed_files != []
        steps:
          - id: tests
            use: suites.yaml
            with: {group: tdd, purpose: progress, before: "{{ steps.green.outputs.tests }}"}
          - id: unbroken
            use: green.yaml
            with: {results: "{{ steps.tests.outputs.results }}", no_skips: false}
          - id: constraints
            use: constraints.yaml
            with: {base: "{{ steps.green.base }}"}

  - id: checkpoint
    use: checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: "phase5-tasks/task-{{ inputs.task.id }}"
      status: "{{ 'ok' if steps.green.outputs.verified else 'warning' }}"
      summary: "{{ inputs.task.title }}"
      fields:
        task: "{{ inputs.task.id }}"
        artifacts: "{{ steps.red.changed_files + steps.green.changed_files }}"
        retry_count: "{{ steps.green.outputs.retries }}"
        tdd_cycle: >-
          {{ {
            'red': {'verified': steps.red.outputs.verified == true},
            'green': {'verified': steps.green.outputs.verified},
            'refactor': {'verified': steps.refactor.status == 'ok', 'reverted': steps.refactor.status == 'failed'}
          } if uses_tdd else none }}

outputs:
  cycled: steps.red.outputs.verified == true and steps.green.outputs.verified
  retries: steps.green.outputs.retries
  reverted: steps.refactor.status == 'failed'

commit: "autopilot: {{ inputs.task.id }} {{ inputs.task.title }}"
