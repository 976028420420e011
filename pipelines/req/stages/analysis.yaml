version: 1
name: analysis
description: Agrees on an approach and a PRD. A rejection's note goes back to the author.
inherit: true

inputs:
  found: {type: map}

phases:
  - id: work
    when: "'analysis' not in inputs.found.kept"
    steps:
      - id: discussion
        loop:
          max: 5
          steps:
            - id: discuss
              worker: author
              prompt_file: ../prompts/discuss.md
              commit: "REQ-{{ req_id }}: propose an approach"
              paths: &discussion ["{{ folder }}/discussion.md"]
              artifacts: *discussion
              outputs: {options: [string], conclusions: string, grounds: string}

            - id: approach
              name: "{{ '需求方案确认' if in_chinese else 'The approach' }}"
              gate: hard
              reason: "{{ steps.discuss.summary }}\n{{ run.branch }}:{{ folder }}/discussion.md"
              who: "{{ requester }}"
              options: "{{ steps.discuss.outputs.options if steps.discuss.outputs.options | length > 1 else [] }}"
              covers: *discussion

      # The author's conclusions are about the approach that it recommended, which is the first.
      - id: summary
        name: "{{ '讨论摘要确认' if in_chinese else 'The discussion summary' }}"
        gate: soft
        reason: |-
          {% set chosen, recommended = steps.approach.choice, steps.discuss.outputs.options | first | default('') -%}
          {{ '讨论摘要' if in_chinese else 'Discussion summary' }} (待用户确认):
          {%- if not chosen or chosen == recommended %} {{ steps.discuss.outputs.conclusions }}
          {{ '依据' if in_chinese else 'Grounds' }}: {{ steps.discuss.outputs.grounds }}
          {%- elif in_chinese %} 采用方案「{{ chosen }}」，未采用推荐的「{{ recommended }}」。方案与假设见 discussion.md。
          依据: {{ steps.approach.note or '用户的选择' }}
          {%- else %} The approach is "{{ chosen }}", in place of the recommended "{{ recommended }}". discussion.md describes it, with the assumptions.
          Grounds: {{ steps.approach.note or 'the requester chose it' }}
          {%- endif %}
        who: "{{ requester }}"

      - id: conclusions
        use: ../parts/note.yaml
        with:
          title: "{{ '讨论结论' if in_chinese else 'Conclusions of the discussion (讨论结论)' }}"
          text: "{{ steps.summary.summary }}\n\nThe approach was {{ steps.approach.summary }}"

      - id: drafts
        loop:
          max: 5
          steps:
            - id: specify
              worker: author
              prompt_file: ../prompts/prd.md
              commit: "REQ-{{ req_id }}: write the PRD"
              paths: ["{{ folder }}/prd.md"]

            - id: written
              check: [test, -s, "{{ folder }}/prd.md"]
              covers: &prd ["{{ folder }}/prd.md"]
              artifacts: *prd

            - id: prd
              name: "{{ 'PRD 评审通过' if in_chinese else 'The PRD' }}"
              gate: hard
              reason: "{{ steps.specify.summary }}\n{{ run.branch }}:{{ folder }}/prd.md"
              who: "{{ '复核人' if in_chinese else 'the reviewer of the PRD' }}"
              covers: *prd
