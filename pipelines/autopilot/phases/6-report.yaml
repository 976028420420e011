version: 1
name: report
description: Runs the suites, the review and the scans side by side, and reports what they found
inherit: true

inputs:
  change: {type: map}
  before: {type: list}
  note: {default: "", description: What a person said about an earlier review}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: ../parts/blocked.yaml
          with: {gate: Phase 6, why: "{{ round.feedback }}", overridable: true, settings: "`phases.reporting.coverage_target`"}
        # An override is measured once more, so that the report is about the code as it stands.
        - id: attempt
          when: steps.blocked.outputs.choice != 'abandon'
          loop:
            max: 2
            steps:
              - id: test_errors
                when: round.number > 1
                use: ../parts/test-errors.yaml
                with: {change: "{{ inputs.change }}", output: "{{ round.history[-1].steps.quality.feedback }}"}
              - id: mending
                when: steps.blocked.outputs.choice == 'fix' if round.number == 1 else not steps.test_errors.outputs.only_tests
                use: ../parts/mend.yaml
                with: {change: &change "{{ inputs.change }}", feedback: "{{ round.feedback or steps.blocked.outputs.feedback }}"}
              - id: together
                parallel:
                  - id: tests
                    use: ../parts/suites.yaml
                    with: {purpose: gate, before: "{{ inputs.before }}"}
                  - id: phase_6_5
                    use: ../parts/review.yaml
                    with: {change: *change, note: "{{ inputs.note }}"}
                  - id: quality
                    use: ../parts/scans.yaml
                    on_failure: &unless_overridden "{{ 'continue' if steps.blocked.outputs.choice == 'override' else 'fail' }}"
              - id: verdict
                on_failure: *unless_overridden
                parallel:
                  - id: green
                    use: ../parts/green.yaml
                    with:
                      results: "{{ steps.tests.outputs.results }}"
                      no_skips: "{{ data.config.phases.reporting.zero_skip_required }}"
                  - id: coverage
                    assert: >-
                      steps.tests.outputs.results | rejectattr('coverage', 'none')
                      | selectattr('coverage', 'lt', data.config.phases.reporting.coverage_target) | list == []
                    message: >-
                      Line coverage must reach {{ data.config.phases.reporting.coverage_target }}%.
                      {% for result in steps.tests.outputs.results | rejectattr('coverage', 'none') -%}
                      `{{ result.suite }}` has {{ result.coverage | round(1) }}%. {% endfor %}
                  - id: constraints
                    use: ../parts/constraints.yaml
                    with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned in phase 6.

  - id: minor_findings
    when: >-
      data.config.phases.code_review.auto_fix_minor and steps.phase_6_5.outputs.blocking == []
      and steps.phase_6_5.outputs.findings | selectattr('severity', 'eq', 'minor') | list != []
    on_failure: revert
    steps:
      - id: polish
        worker: implementer
        prompt_file: ../prompts/polish.md
      - id: retest
        use: ../parts/suites.yaml
        with: {purpose: progress, before: "{{ inputs.before }}"}
      - id: unbroken
        use: ../parts/green.yaml
        with: {results: "{{ steps.retest.outputs.results }}", no_skips: false}
      - id: within_constraints
        use: ../parts/constraints.yaml
        with: {base: "{{ run.base }}"}

  - id: write_up
    use: ../parts/write-up.yaml
    with:
      change: *change
      results: "{{ steps.tests.outputs.results }}"
      review: "{{ steps.phase_6_5.outputs }}"
      overridden: "{{ steps.blocked.outputs.choice == 'override' }}"

outputs:
  # By the check of archive-readiness.json that each list decides. An override does not reach these.
  objections: >-
    {
      'tests_passed': steps.tests.outputs.results | rejectattr('passes') | map(attribute='feedback') | list
                      + ([steps.green.summary] if steps.tests.outputs.results | selectattr('added', 'lt', 0) | list else []),
      'zero_skip_passed': steps.tests.outputs.results | selectattr('skipped') | map(attribute='skips') | list
                          if data.config.phases.reporting.zero_skip_required else [],
      'review_findings_clear': steps.phase_6_5.outputs.blocking | map('tojson') | list,
      'scans_clear': (steps.quality.outputs.blocking or [])
                     + ([steps.constraints.summary] if steps.constraints.status == 'failed' else []),
      'no_drift': steps.phase_6_5.outputs.drift if data.config.brownfield_validation.strict_mode else [],
    }

commit: "autopilot: report on {{ inputs.change.name }}"
