version: 1
name: tests
description: Has the tests written before the code, and counts them in the suites' own reports
inherit: true

inputs:
  change: {type: map}
  before: {type: list}

let:
  floors: pyramid.hook_floors
  kind: inputs.change.type

phases:
  - id: replaced_by_tdd
    when: uses_tdd
    use: ../parts/checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-4-tdd-override
      summary: Each task of phase 5 writes its own tests first.
      fields: {phase: 4, tdd_mode_override: true}

  - id: designed
    when: not uses_tdd
    use: ../parts/test-design.yaml
    with:
      change: "{{ inputs.change }}"
      before: "{{ inputs.before }}"
      limits:
        total: "{{ [pyramid.min_total_cases, floors.min_total_cases] | max }}"
        unit_pct: "{{ [pyramid.min_unit_pct, floors.min_unit_pct] | max }}"
        e2e_pct: "{{ [pyramid.max_e2e_pct, floors.max_e2e_pct] | min }}"
        sad_path_pct: >-
          {{ [floors.min_sad_path_ratio_pct, 10] | min if kind == 'chore'
             else [floors.min_sad_path_ratio_pct, 40] | max if kind == 'bugfix'
             else floors.min_sad_path_ratio_pct }}
        change_pct: "{{ 100 if kind in ['bugfix', 'refactor'] else floors.min_change_coverage_pct }}"

outputs:
  tests: steps.designed.outputs.tests

commit: "autopilot: design the tests of {{ inputs.change.name }}"
