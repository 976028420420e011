version: 1
name: test-design
description: The gate from phase 4 to 5. It cannot be overridden
inherit: true

inputs:
  change: {type: map}
  before: {type: list}
  limits: {type: map}

let:
  cases: steps.design.outputs.cases
  results: steps.dry_run.outputs.results
  # The suites in which a test, or all of them, failed in another way than by an assertion.
  broken: {each: result, in: results, where: result.newly_broken > 0 or result.counted and result.total == 0}
  type_errors: steps.type_check.outputs.results | selectattr('regressed')
  uncounted_types: data.config.test_types | rejectattr('counted')

  # By type of test: how many new ones there are, and how many of those are about bad input or failure.
  types: steps.types.items | map(attribute='key')
  counts: types | zip(steps.types.items | map(attribute='steps.count.outputs.count')) | dict
  sad_path_counts: types | zip(steps.types.items | map(attribute='steps.count.outputs.sad')) | dict
  traced: {each: case, in: cases, where: case.type in types, select: case.criteria}
  untraced: {each: criterion, in: inputs.change.criteria, where: criterion.id not in traced | flatten, select: criterion.id}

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
                let:
                  route: routing.phase_4.attempts[inputs.change.complexity][round.number - 1]
                tier:
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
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
                  look_for: "{{ cases | map(attribute='name') | unique(case_sensitive=true) }}"
              - id: they_load
                assert: broken == []
                message: |
                  Tests must load and run, and fail only on their assertions. Name under `stubs` what they need to exist.
                  {% for result in results if result.errors or result.counted and not result.total -%}
                  In `{{ result.suite }}` these broke: {{ result.broken or 'the whole suite' }}
                  {% endfor %}
              # Whoever writes the code may not edit a test, so it could never mend such an error.
              - id: type_check
                use: suites.yaml
                with: {group: types, purpose: progress, before: "{{ inputs.before }}"}
              - id: well_typed
                assert: type_errors | selectattr('tests_at_fault') == []
                message: |
                  The new tests must pass the type check. Mend them, or name under `stubs` what they need to exist.
                  {{ type_errors | join('\n\n', attribute='feedback') }}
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
                        results: "{{ results | selectattr('kind', 'eq', kind.name) }}"
                        cases: "{{ cases | selectattr('type', 'eq', kind.name) }}"
                        sad_path_pct: "{{ inputs.limits.sad_path_pct }}"
              - id: mix
                use: test-mix.yaml
                with:
                  change: "{{ inputs.change }}"
                  limits: "{{ inputs.limits }}"
                  results: "{{ results }}"
                  change_points: "{{ steps.design.outputs.change_points }}"
                  total: "{{ counts | items | map('last') | sum }}"
                  unit: "{{ counts.unit | default(0) }}"
                  e2e: "{{ counts.e2e | default(0) + counts.ui | default(0) }}"
                  untraced: "{{ untraced }}"
              - id: constraints
                use: constraints.yaml
                with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned at the gate from phase 4 to 5.

  - id: claims
    when: uncounted_types | any
    gate: soft
    reason: >-
      No JUnit report counts the {{ uncounted_types | join(', ', attribute='name') }}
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
        test_counts: "{{ counts }}"
        sad_path_counts: "{{ sad_path_counts }}"
        test_pyramid: "{{ steps.mix.outputs.pyramid }}"
        test_traceability: "{{ cases }}"
        change_coverage: "{{ steps.design.outputs.change_points }}"
        claimed: [sad_path_counts, test_traceability, change_coverage]
        claimed_test_counts: "{{ uncounted_types | map(attribute='name') }}"

outputs:
  tests: results
