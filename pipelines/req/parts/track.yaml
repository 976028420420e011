version: 1
name: track
description: Brings the tracker up to a stage. It looks first, so it never overshoots what a person advanced by hand.
inherit: true

inputs:
  req: {type: map}
  to: {type: int, description: The number of the stage to reach}
  at_least: {type: int, default: 0, description: The number of the stage where this run last left the tracker}

phases:
  - id: tracker
    when: vars.tracker.next != ''
    grant: tracker
    steps:
      - id: look
        run: {from: vars.tracker.get}
        secrets: "{{ vars.tracker.secrets }}"
        env: {REQ_ID: "{{ inputs.req.id }}"}
        on_interrupt: restart
        outputs: {delivery_stage: analysis|design|dev|review|integration|testing|staging|released}

      - id: moved_back
        name: "{{ '需求阶段被回退' if inputs.req.zh else 'The tracker was moved back' }}"
        when: vars.stages[steps.look.outputs.delivery_stage] < inputs.at_least
        gate: hard
        reason: >-
          Someone moved the requirement back to {{ steps.look.outputs.delivery_stage }}. To redo the work from there,
          launch again with --base {{ run.branch }}. Approve to keep this run's work and advance the tracker again.
        who: "{{ '用户' if inputs.req.zh else 'the requester' }}"
        covers: []

      - id: stages
        for_each:
          items: (vars.stages | list)[vars.stages[steps.look.outputs.delivery_stage] + 1:inputs.to + 1]
          as: stage
          needs: >-
            [(vars.stages | list)[vars.stages[stage] - 1]] | reject('==', steps.look.outputs.delivery_stage) | list
          steps:
            - id: next
              run: {from: vars.tracker.next}
              secrets: "{{ vars.tracker.secrets }}"
              env: {REQ_ID: "{{ inputs.req.id }}", REQ_STAGE: "{{ stage }}"}
