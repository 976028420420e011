version: 1
name: track
description: Brings the tracker up to a stage. It looks first, so it never overshoots what a person advanced by hand.
inherit: true

inputs:
  to: {type: int, description: The number of the stage to reach}
  at_least: {type: int, default: 0, description: The number of the stage where this run last left the tracker}

let:
  current: steps.look.outputs.delivery_stage

phases:
  - id: tracker
    when: vars.tracker.next != ''
    grant: tracker
    steps:
      - id: look
        run: {from: vars.tracker.get}
        secrets: "{{ vars.tracker.secrets }}"
        env: {REQ_ID: "{{ req_id }}"}
        on_interrupt: restart
        outputs: {delivery_stage: analysis|design|dev|review|integration|testing|staging|released}

      - id: moved_back
        name: "{{ '需求阶段被回退' if in_chinese else 'The tracker was moved back' }}"
        when: vars.stages[current] < inputs.at_least
        gate: hard
        reason: >-
          Someone moved the requirement back to {{ current }}. To redo the work from there,
          launch again with --base {{ run.branch }}. Approve to keep this run's work and advance the tracker again.
        who: "{{ requester }}"
        covers: []

      - id: stages
        for_each:
          items: stage_names[vars.stages[current] + 1:inputs.to + 1]
          as: stage
          let:
            previous: stage_names[vars.stages[stage] - 1]
          needs: none if previous == current else previous
          steps:
            - id: next
              run: {from: vars.tracker.next}
              secrets: "{{ vars.tracker.secrets }}"
              env: {REQ_ID: "{{ req_id }}", REQ_STAGE: "{{ stage }}"}
