version: 1
name: implementation
description: Works through the tasks, and passes the gate from phase 5 to 6
inherit: true

inputs:
  change: {type: map}
  before: {type: list}

let:
  outcomes: {each: task, in: steps.branches.items + steps.tasks.items, select: task.steps.task.outputs}
  cycled: outcomes | selectattr('cycled')
  results: steps.verify.outputs.tests
  skipping: {each: result, in: results, where: result.skipped > 0}

x-task: &task
  id: task
  use: ../parts/task.yaml
  with: {change: &change "{{ inputs.change }}", task: "{{ task }}", before: "{{ inputs.before }}"}
x-list: &list {source: "{{ inputs.change.tasks }}", format: checklist}

phases:
  - id: breakdown
    when: not is_full
    commit: "autopilot: plan {{ inputs.change.name }}"
    loop:
      max: 3
      steps:
        - id: break_down
          worker: planner
          prompt_file: ../prompts/break-down.md
          paths: ["{{ inputs.change.tasks }}"]
          artifacts: ["{{ inputs.change.tasks }}"]
        - id: task_list
          use: ../parts/task-list.yaml
          with: {change: *change}

  - id: work
    timeout: "{{ implementation.wall_clock_timeout_hours }}h"
    steps:
      - id: apart
        when: implementation.parallel.enabled or implementation.worktree.enabled
        steps:
          - {id: planned, read: *list}
          - id: branches
            for_each:
              items: steps.planned.outputs.items | rejectattr('done')
              as: task
              key: task.id
              needs: >-
                (task.needs if implementation.parallel.dependency_analysis else task.depends_on)
                | select('in', steps.planned.outputs.open)
              worktree: true
              concurrency: "{{ implementation.parallel.max_agents if implementation.parallel.enabled else 1 }}"
              merge: {resolve: &resolve {worker: implementer, prompt_file: ../prompts/resolve.md}}
              steps: [*task]
          - id: land
            integrate: {from: branches, resolve: *resolve}
            on_failure: continue
          - id: landed
            commit: "autopilot: tick the tasks of {{ inputs.change.name }}"
            for_each:
              items: steps.land.items | selectattr('status', 'eq', 'ok') | map(attribute='key')
              concurrency: 1
              steps:
                - id: tick
                  write: {file: "{{ inputs.change.tasks }}", format: checklist, select: "{{ item }}", set: {done: true}}

      # All the tasks, or after parallel work those that would not merge.
      - {id: remaining, read: *list}
      - id: tasks
        for_each:
          items: steps.remaining.outputs.items | rejectattr('done')
          as: task
          key: task.id
          needs: "[task.previous] | select('in', steps.remaining.outputs.open)"
          concurrency: 1
          steps:
            - id: done
              commit: "autopilot: {{ task.id }} {{ task.title }}"
              steps:
                - *task
                - id: tick
                  write: {file: "{{ inputs.change.tasks }}", format: checklist, select: "{{ task.id }}", set: {done: true}}

  - id: cycles
    when: uses_tdd
    assert: cycled | any
    message: TDD mode needs at least one task that went from RED to GREEN.

  - id: verify
    use: ../parts/verify.yaml
    with: {change: *change, gate: The gate from phase 5 to 6, before: "{{ inputs.before }}"}
  - id: skips
    when: forbids_skips and skipping | any
    gate: soft
    reason: "These tests are skipped: {{ skipping | join(', ', attribute='skips') }}"

  - id: wrap_up
    commit: "autopilot: record the implementation of {{ inputs.change.name }}"
    steps:
      - id: risks
        when: vars.risk_reports
        use: ../parts/risks.yaml
        with: {change: *change, phase: 5}
      - id: test_results
        write:
          file: "{{ inputs.change.folder }}/context/phase-results/test-results.json"
          set: {suites: "{{ results }}"}
      - id: checkpoint
        use: ../parts/checkpoint.yaml
        with:
          change: *change
          file: phase-5-implement
          status: "{{ 'ok' if steps.skips.status == 'skipped' else 'warning' }}"
          summary: Every task is done, and every suite passes.
          fields:
            phase: 5
            artifacts: "{{ steps.work.changed_files }}"
            test_results_path: "{{ inputs.change.folder }}/context/phase-results/test-results.json"
            tasks_completed: "{{ steps.remaining.outputs.items | length }}"
            zero_skip_check:
              passed: "{{ skipping == [] }}"
              not_measured: "{{ data.config.suites | selectattr('has_tests') | rejectattr('junit') | map(attribute='id') }}"
            tdd_metrics:
              total_cycles: "{{ cycled | length }}"
              green_retries: "{{ outcomes | map(attribute='retries') | sum }}"
              refactor_reverts: "{{ outcomes | selectattr('reverted') | length }}"

outputs:
  tests: results
