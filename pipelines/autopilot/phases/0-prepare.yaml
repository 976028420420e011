version: 1
name: prepare
description: Finds out what would waste a run, before any agent is paid
inherit: true

let:
  results: steps.baseline.outputs.results
  failing: {each: result, in: results, where: not result.passes}
  skipping: {each: result, in: results, where: result.skipped > 0}
  measured: {each: result, in: results, where: result.coverage is not none}
  below_target: {each: result, in: measured, where: result.coverage < coverage_target}

phases:
  - id: has_suites
    assert: data.config.suites | selectattr('has_tests') | any
    message: There is no suite to measure the work with. Add one under `test_suites` in .claude/autopilot.config.yaml.

  - id: openspec
    when: is_full
    check_file: ../scripts/has-openspec.sh
    env: {OPENSPEC_TELEMETRY: "0"}
    covers: []

  - id: services
    for_each:
      items: data.config.services | list
      as: service
      steps:
        - id: health
          check_file: ../scripts/service-answers.sh
          env:
            NAME: "{{ data.config.services[service].name or service }}"
            URL: "{{ data.config.services[service].health_url }}"
          covers: []

  # Later phases count what they add to this.
  - id: baseline
    use: ../parts/suites.yaml
    with: {group: every, purpose: baseline}
  - id: failing_already
    when: failing | any
    gate: soft
    reason: >-
      These suites fail before any change, and must pass for the run to finish:
      {{ failing | join(', ', attribute='suite') }}.
  - id: skipping_already
    when: forbids_skips and not is_minimal and skipping | any
    gate: soft
    reason: >-
      These tests are skipped before any change, and `zero_skip_required` will block at them:
      {{ skipping | join(', ', attribute='skips') }}.
  - id: uncovered_already
    when: not is_minimal and below_target | any
    gate: soft
    reason: >-
      Line coverage is below the target of {{ coverage_target }}% before any change.
      {% for result in measured -%}
      `{{ result.suite }}` has {{ result.coverage | round(1) }}%. {% endfor -%}
      Phase 6 will stop for it, unless you lower `phases.reporting.coverage_target` in .claude/autopilot.config.yaml and
      resume with --replan.

outputs:
  tests: results
