version: 1
name: testing
description: Runs the acceptance tests, and holds them against the PRD's criteria.
inherit: true

inputs:
  found: {type: map}
  dev: {type: map, description: The outputs of the dev stage}
  refusal: {type: string, description: "Why a person rejected a bypass, if one did"}

phases:
  - id: rounds
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: change
          when: round.number > 1 or inputs.refusal != ''
          use: ../parts/change.yaml
          with:
            found: "{{ inputs.found }}"
            stage: testing
            problem: "{{ round.feedback or inputs.refusal }}"
            tried: "{{ round.history | map(attribute='steps.change.outputs.summary') | select }}"

        - id: acceptance_tests
          check: {from: acceptance_command}
          secrets: "{{ vars.secrets }}"
          covers: "{{ code }}"
          on_failure: "{{ 'fail' if vars.test else inputs.dev.ci_failure }}"

        - id: criteria
          when: round.number > 1 or inputs.refusal != '' or inputs.dev.changed or 'testing' not in inputs.found.kept
          steps:
            - id: assess
              worker: reviewer
              tier: standard
              prompt_file: ../prompts/assess.md
              outputs: {gaps: [string], report: string}

            - id: report
              commit: "REQ-{{ req_id }}: write the test report"
              write:
                file: "{{ folder }}/test-report.md"
                text: |
                  Unproven criteria: {{ steps.assess.outputs.gaps | length }}
                  {% for gap in steps.assess.outputs.gaps %}
                  - {{ gap }}
                  {%- endfor %}

                  {{ steps.assess.outputs.report }}

            - id: proven
              assert: steps.assess.outputs.gaps == []
              message: "No test proves:\n- {{ steps.assess.outputs.gaps | join('\n- ') }}"

            - id: written
              check: [grep, -x, "Unproven criteria: 0", "{{ folder }}/test-report.md"]
              covers: &report ["{{ folder }}/test-report.md"]
              artifacts: *report
      exhausted:
        - id: bypass
          use: ../parts/force.yaml
          with: {stage: testing, failure: "{{ round.feedback }}"}

outputs:
  # Once a person has let these tests fail, staging still runs them after a mend, but does not stop for them.
  failure: "'continue' if steps.bypass.status != 'skipped' else 'fail'"
