version: 1
name: test-design
description: The gate from phase 4 to 5. It cannot be overridden
inherit: true

inputs:
  change: {type: map}
  before: {type: list}
  limits: {type: map}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: blocked.yaml
          with:
            gate: The gate from phase 4 to 5
            why: "{{ round.feedback }}"
            settings: >-
              `phases.testing.gate.min_test_count_per_type`, `test_pyramid.min_total_cases` and
              `test_pyramid.hook_floors.min_total_cases`
        - id: attempt
          when: steps.blocked.outputs.choice != 'abandon'
          loop:
            max: 3
            steps:
              - id: design
                worker: test_designer
                tier:
                  - tier: "{{ data.config.routing.phase_4.attempts[inputs.change.complexity][round.number - 1].tier }}"
                    reason: "{{ data.config.routing.phase_4.attempts[inputs.change.complexity][round.number - 1].reason }}"
                prompt_file: ../prompts/design-tests.md
                outputs:
                  cases: [{name: string, type: string, criteria: [string], sad_path: bool}]
                  change_points: [{point: string, tested: bool}]
                  stubs: [string]
              - id: old_tests
                use: old-tests.yaml
                with:
                  base: "{{ steps.gate.base }}"
                  told: "{{ steps.blocked.status != 'skipped' or 'failed' in round.history | map(attribute='steps.old_tests.status') }}"
                  explanation: "{{ steps.design.summary }}"
              - id: stubs
                when: steps.design.outputs.stubs != []
                use: stubs.yaml
                with: {stubs: "{{ steps.design.outputs.stubs }}"}
              - id: dry_run
                use: suites.yaml
                with:
                  group: tests
                  purpose: red
                  before: "{{ inputs.before }}"
                  look_for: "{{ steps.design.outputs.cases | map(attribute='name') | unique(case_sensitive=true) | list }}"
              - id: they_load
                assert: >-
                  steps.dry_run.outputs.results | selectattr('counted') | rejectattr('total') | list == []
                  and steps.dry_run.outputs.results | selectattr('newly_broken', 'gt', 0) | list == []
                message: |
                  Tests must load and run, and fail only on their assertions. Name under `stubs` what they need to exist.
                  {% for result in steps.dry_run.outputs.results if result.errors or result.counted and not result.total -%}
                  In `{{ result.suite }}` these broke: {{ result.broken or 'the whole suite' }}
                  {% endfor %}
              # Whoever writes the code may not edit a test, so it could never mend such an error.
              - id: type_check
                use: suites.yaml
                with: {group: types, purpose: progress, before: "{{ inputs.before }}"}
              - id: well_typed
                assert: steps.type_check.outputs.results | selectattr('regressed') | selectattr('tests_at_fault') | list == []
                message: |
                  The new tests must pass the type check. Mend them, or name under `stubs` what they need to exist.
                  {{ steps.type_check.outputs.results | selectattr('regressed') | join('\n\n', attribute='feedback') }}
              - id: types
                for_each:
                  items: data.config.test_types
                  as: kind
                  key: kind.name
                  steps:
                    - id: count
                      use: test-type.yaml
                      with:
                        kind: "{{ kind }}"
                        results: "{{ steps.dry_run.outputs.results | selectattr('kind', 'eq', kind.name) | list }}"
                        cases: "{{ steps.design.outputs.cases | selectattr('type', 'eq', kind.name) | list }}"
                        sad_path_pct: "{{ inputs.limits.sad_path_pct }}"
              - id: mix
                use: test-mix.yaml
                with:
                  change: "{{ inputs.change }}"
                  limits: "{{ inputs.limits }}"
                  results: "{{ steps.dry_run.outputs.results }}"
                  change_points: "{{ steps.design.outputs.change_points }}"
                  total: "{{ steps.types.items | map(attribute='steps.count.outputs.count') | sum }}"
                  unit: "{{ steps.types.items | selectattr('key', 'eq', 'unit') | map(attribute='steps.count.outputs.count') | sum }}"
                  e2e: "{{ steps.types.items | selectattr('key', 'in', ['e2e', 'ui']) | map(attribute='steps.count.outputs.count') | sum }}"
                  untraced: >-
                    {{ inputs.change.criteria | map(attribute='id')
                       | reject('in', steps.design.outputs.cases | selectattr('type', 'in', steps.types.items | map(attribute='key') | list)
                                      | map(attribute='criteria') | flatten | list) | list }}
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned at the gate from phase 4 to 5.

  - id: claims
    when: data.config.test_types | rejectattr('counted') | list != []
    gate: soft
    reason: >-
      No JUnit report counts the {{ data.config.test_types | rejectattr('counted') | join(', ', attribute='name') }}
      tests, so their numbers are the agent's claim.
  - id: risks
    when: vars.risk_reports
    use: risks.yaml
    with: {change: "{{ inputs.change }}", phase: 4}
  - id: checkpoint
    use: checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-4-testing
      summary: "{{ steps.design.summary }}"
      fields:
        phase: 4
        artifacts: "{{ steps.gate.changed_files }}"
        test_counts: "{{ steps.types.items | map(attribute='key') | zip(steps.types.items | map(attribute='steps.count.outputs.count')) | dict }}"
        sad_path_counts: "{{ steps.types.items | map(attribute='key') | zip(steps.types.items | map(attribute='steps.count.outputs.sad')) | dict }}"
        test_pyramid: "{{ steps.mix.outputs.pyramid }}"
        test_traceability: "{{ steps.design.outputs.cases }}"
        change_coverage: "{{ steps.design.outputs.change_points }}"
        claimed: [sad_path_counts, test_traceability, change_coverage]
        claimed_test_counts: "{{ data.config.test_types | rejectattr('counted') | map(attribute='name') | list }}"

outputs:
  tests: steps.dry_run.outputs.results
