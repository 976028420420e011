version: 1
name: tests
description: Has the tests written before the code, and counts them in the suites' own reports
inherit: true

inputs:
  change: {type: map}
  before: {type: list}

phases:
  - id: replaced_by_tdd
    when: inputs.change.tdd
    use: ../parts/checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-4-tdd-override
      summary: Each task of phase 5 writes its own tests first.
      fields: {phase: 4, tdd_mode_override: true}

  - id: designed
    when: not inputs.change.tdd
    use: ../parts/test-design.yaml
    with:
      change: "{{ inputs.change }}"
      before: "{{ inputs.before }}"
      limits:
        total: "{{ [data.config.test_pyramid.min_total_cases, data.config.test_pyramid.hook_floors.min_total_cases] | max }}"
        unit_pct: "{{ [data.config.test_pyramid.min_unit_pct, data.config.test_pyramid.hook_floors.min_unit_pct] | max }}"
        e2e_pct: "{{ [data.config.test_pyramid.max_e2e_pct, data.config.test_pyramid.hook_floors.max_e2e_pct] | min }}"
        sad_path_pct: >-
          {{ [data.config.test_pyramid.hook_floors.min_sad_path_ratio_pct, 10] | min if inputs.change.type == 'chore'
             else [data.config.test_pyramid.hook_floors.min_sad_path_ratio_pct, 40 if inputs.change.type == 'bugfix' else 0] | max }}
        change_pct: >-
          {{ 100 if inputs.change.type in ['bugfix', 'refactor'] else data.config.test_pyramid.hook_floors.min_change_coverage_pct }}

outputs:
  tests: steps.designed.outputs.tests

commit: "autopilot: design the tests of {{ inputs.change.name }}"
