version: 1
name: integration
description: Runs the integration tests, and mends what they find.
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
            stage: integration
            problem: "{{ round.feedback or inputs.refusal }}"
            tried: "{{ round.history | map(attribute='steps.change.outputs.summary') | select }}"

        - id: integration_tests
          check: {from: integration_command}
          secrets: "{{ vars.secrets }}"
          covers: "{{ code }}"
          on_failure: "{{ 'fail' if vars.integration else inputs.dev.ci_failure }}"
      exhausted:
        - id: bypass
          use: ../parts/force.yaml
          with: {stage: integration, failure: "{{ round.feedback }}"}

outputs:
  # Once a person has let these tests fail, staging still runs them after a mend, but does not stop for them.
  failure: "'continue' if steps.bypass.status != 'skipped' else 'fail'"
