version: 1
name: change
description: Has the coder change the code. A change of scope waits for a person, and a late mend is reviewed.
inherit: true

inputs:
  found: {type: map}
  stage: {type: string}
  problem: {type: string, description: What to mend. It is blank for the first implementation}
  tried: {type: list, description: What the coder said of each earlier try in this stage}

let:
  is_after_review: inputs.stage in ['integration', 'testing', 'staging']

phases:
  - id: tries
    # A late mend that stayed after its review had failed would be built upon, and never be seen again.
    on_failure: "{{ 'revert' if is_after_review else 'fail' }}"
    loop:
      max: 3
      until: steps.scope.status == 'skipped'
      steps:
        - id: code
          worker: coder
          prompt_file: ../prompts/code.md
          commit: "REQ-{{ req_id }}: {{ ('mend what ' ~ inputs.stage ~ ' found') if inputs.problem else inputs.found.title }}"
          outputs: {scope_change: string}

        - id: scope
          name: "{{ '需求范围变更' if in_chinese else 'A change of scope' }}"
          when: steps.code.outputs.scope_change | trim != ''
          gate: hard
          reason: "{{ steps.code.outputs.scope_change }}"
          who: "{{ requester }}"
          covers: ["{{ folder }}/prd.md"]

        - id: record
          when: steps.scope.status == 'ok'
          use: note.yaml
          with:
            title: "{{ '需求范围变更' if in_chinese else 'Change of scope' }}"
            text: "{{ steps.code.outputs.scope_change }}\n\nIt was {{ steps.scope.summary }}"

        # The review stage is over, and would never see this.
        - id: late
          when: is_after_review and steps.scope.status == 'skipped'
          steps:
            - id: review
              worker: reviewer
              prompt_file: ../prompts/review-mend.md
              diff_from: "{{ steps.tries.base }}"
              outputs: {defects: [string]}
            - id: approved
              assert: steps.review.outputs.defects == []
              message: "The review of the mend found:\n- {{ steps.review.outputs.defects | join('\n- ') }}"

  - id: mended
    assert: steps.tries.status != 'failed'
    message: "The mend was undone. {{ steps.tries.feedback }}"

outputs:
  summary: steps.code.summary
