version: 1
name: report
description: Runs the suites, the review and the scans side by side, and reports what they found
inherit: true

inputs:
  change: {type: map}
  before: {type: list}
  note: {default: "", description: What a person said about an earlier review}

let:
  results: steps.tests.outputs.results
  failing: {each: result, in: results, where: not result.passes}
  skipping: {each: result, in: results, where: result.skipped > 0}
  measured: {each: result, in: results, where: result.coverage is not none}
  below_target: {each: result, in: measured, where: result.coverage < coverage_target}
  lost_tests: results | selectattr('added', 'lt', 0) | any
  review: steps.phase_6_5.outputs
  broke_constraints: steps.constraints.status == 'failed'
  is_overridden: steps.blocked.outputs.choice == 'override'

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
                    on_failure: &unless_overridden "{{ 'continue' if is_overridden else 'fail' }}"
              - id: verdict
                on_failure: *unless_overridden
                parallel:
                  - id: green
                    use: ../parts/green.yaml
                    with:
                      results: "{{ results }}"
                      no_skips: "{{ forbids_skips }}"
                  - id: coverage
                    assert: below_target == []
                    message: >-
                      Line coverage must reach {{ coverage_target }}%.
                      {% for result in measured -%}
                      `{{ result.suite }}` has {{ result.coverage | round(1) }}%. {% endfor %}
                  - id: constraints
                    use: ../parts/constraints.yaml
                    with: {base: "{{ run.base }}"}
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned in phase 6.

  - id: minor_findings
    let:
      minor: {each: finding, in: review.findings, where: finding.severity == 'minor'}
    when: data.config.phases.code_review.auto_fix_minor and review.blocking == [] and minor | any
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
      results: "{{ results }}"
      review: "{{ review }}"
      overridden: "{{ is_overridden }}"

outputs:
  # By the check of archive-readiness.json that each list decides. An override does not reach these.
  objections: >-
    {
      'tests_passed': failing | map(attribute='feedback') + ([steps.green.summary] if lost_tests else []),
      'zero_skip_passed': skipping | map(attribute='skips') if forbids_skips else [],
      'review_findings_clear': review.blocking | map('tojson'),
      'scans_clear': (steps.quality.outputs.blocking or []) + ([steps.constraints.summary] if broke_constraints else []),
      'no_drift': review.drift if data.config.brownfield_validation.strict_mode else [],
    }

commit: "autopilot: report on {{ inputs.change.name }}"
