version: 1
name: dev
description: Implements the design until CI passes. Code from before this run is kept if CI still passes on it.
inherit: true

inputs:
  found: {type: map}
  refusal: {type: string, description: "Why a person rejected a bypass, if one did"}

phases:
  - id: rounds
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: change
          when: round.number > 1 or inputs.refusal != '' or 'dev' not in inputs.found.kept
          use: ../parts/change.yaml
          with:
            found: "{{ inputs.found }}"
            stage: dev
            problem: "{{ round.feedback or inputs.refusal }}"
            tried: "{{ round.history | map(attribute='steps.change.outputs.summary') | select }}"

        - id: ci
          check: {from: vars.ci}
          secrets: "{{ vars.secrets }}"
          fresh: true
          covers: "{{ code }}"
      exhausted:
        - id: bypass
          use: ../parts/force.yaml
          with: {stage: dev, failure: "{{ round.feedback }}"}

outputs:
  # An earlier review or test report says nothing about code that has changed since.
  changed: steps.change.status != 'skipped'
  # Once a person has let CI fail, later stages still run it, but do not stop for it.
  ci_failure: "'continue' if steps.bypass.status != 'skipped' else 'fail'"
