version: 1
name: prepare
description: Finds out what would waste a run, before any agent is paid
inherit: true

inputs:
  mode: {}

phases:
  - id: has_suites
    assert: data.config.suites | selectattr('has_tests') | list != []
    message: There is no suite to measure the work with. Add one under `test_suites` in .claude/autopilot.config.yaml.

  - id: openspec
    when: inputs.mode == 'full'
    check: |
      openspec --version || {
        echo 'Full mode needs OpenSpec: run `npm install -g @fission-ai/openspec`, or plan with `-i mode=lite`.'
        exit 1
      }
    env: {OPENSPEC_TELEMETRY: "0"}
    covers: []

  - id: services
    for_each:
      items: data.config.services | list
      as: service
      steps:
        - id: health
          check: |
            curl --fail --silent --show-error --globoff --max-time 10 --proto =http,https --output /dev/null --url "$URL" || {
              echo "$NAME does not answer at $URL. Start it, or take it out of \`services\`, and launch again."
              exit 1
            }
          env:
            NAME: "{{ data.config.services[service].name or service }}"
            URL: "{{ data.config.services[service].health_url }}"
          covers: []

  # Later phases count what they add to this.
  - id: baseline
    use: ../parts/suites.yaml
    with: {group: every, purpose: baseline}
  - id: failing_already
    when: steps.baseline.outputs.results | rejectattr('passes') | list != []
    gate: soft
    reason: >-
      These suites fail before any change, and must pass for the run to finish:
      {{ steps.baseline.outputs.results | rejectattr('passes') | join(', ', attribute='suite') }}.
  - id: skipping_already
    when: >-
      data.config.phases.reporting.zero_skip_required and inputs.mode != 'minimal'
      and steps.baseline.outputs.results | selectattr('skipped') | list != []
    gate: soft
    reason: >-
      These tests are skipped before any change, and `zero_skip_required` will block at them:
      {{ steps.baseline.outputs.results | selectattr('skipped') | join(', ', attribute='skips') }}.
  - id: uncovered_already
    when: >-
      inputs.mode != 'minimal' and steps.baseline.outputs.results | rejectattr('coverage', 'none')
      | selectattr('coverage', 'lt', data.config.phases.reporting.coverage_target) | list != []
    gate: soft
    reason: >-
      Line coverage is below the target of {{ data.config.phases.reporting.coverage_target }}% before any change.
      {% for result in steps.baseline.outputs.results | rejectattr('coverage', 'none') -%}
      `{{ result.suite }}` has {{ result.coverage | round(1) }}%. {% endfor -%}
      Phase 6 will stop for it, unless you lower `phases.reporting.coverage_target` in .claude/autopilot.config.yaml and
      resume with --replan.

outputs:
  tests: steps.baseline.outputs.results
