version: 1
name: review
description: Reviews the code against the PRD. What the review finds goes to the coder, and through CI again.
inherit: true

inputs:
  found: {type: map}
  dev: {type: map, description: The outputs of the dev stage}
  refusal: {type: string, description: "Why a person rejected a bypass, if one did"}

phases:
  - id: rounds
    when: inputs.dev.changed or 'review' not in inputs.found.kept
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: amend
          when: round.number > 1 or inputs.refusal != ''
          steps:
            - id: change
              use: ../parts/change.yaml
              with:
                found: "{{ inputs.found }}"
                stage: review
                problem: "{{ round.feedback or inputs.refusal }}"
                tried: "{{ round.history | map(attribute='steps.change.outputs.summary') | select }}"
            - id: ci
              check: {from: vars.ci}
              secrets: "{{ vars.secrets }}"
              fresh: true
              covers: "{{ code }}"
              on_failure: "{{ inputs.dev.ci_failure }}"

        - id: review
          worker: reviewer
          prompt_file: ../prompts/review.md
          diff_from: "{{ run.base }}"
          outputs: {defects: [string], report: string}

        - id: report
          commit: "REQ-{{ req_id }}: write the review report"
          write:
            file: "{{ folder }}/review.md"
            text: |
              Open defects: {{ steps.review.outputs.defects | length }}
              {% for defect in steps.review.outputs.defects %}
              - {{ defect }}
              {%- endfor %}

              {{ steps.review.outputs.report }}

        - id: approved
          assert: steps.review.outputs.defects == []
          message: "The review found:\n- {{ steps.review.outputs.defects | join('\n- ') }}"

        - id: written
          check: [grep, -x, "Open defects: 0", "{{ folder }}/review.md"]
          covers: &report ["{{ folder }}/review.md"]
          artifacts: *report
      exhausted:
        - id: bypass
          use: ../parts/force.yaml
          with: {stage: review, failure: "{{ round.feedback }}"}
