version: 1
name: force
description: A stage has run out of rounds. Only a person can let it pass, and their reason is recorded.
inherit: true

inputs:
  stage: {type: string}
  failure: {type: string}

phases:
  - id: force
    name: "{{ 'force 放行' if in_chinese else 'A forced bypass' }}"
    gate: hard
    reason: |-
      The stage {{ inputs.stage }} still fails. Approve with a reason to go on regardless, or reject with a note for the coder.
      {{ inputs.failure }}
    who: "{{ requester }}"
    needs_note: true

  - id: record
    use: note.yaml
    with:
      title: "{{ 'force 放行' if in_chinese else 'Forced bypass' }} ({{ inputs.stage }})"
      text: "The bypass was {{ steps.force.summary }}\n\n{{ inputs.failure }}"
