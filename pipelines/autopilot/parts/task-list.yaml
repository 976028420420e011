version: 1
name: task-list
description: Fails unless a fresh list of tasks can be worked through
inherit: true

inputs:
  change: {type: map}

phases:
  - id: list
    read: {source: "{{ inputs.change.tasks }}", format: checklist}
  - id: all_open
    assert: steps.list.outputs.items != [] and steps.list.outputs.items | selectattr('done') | list == []
    message: "{{ inputs.change.tasks }} needs at least one task, written `- [ ] 1.1 …`, and none that is ticked already."
  - id: something_to_test
    when: inputs.change.tdd
    assert: steps.list.outputs.items | map(attribute='tags') | flatten | select('eq', 'no-test') | list | length < steps.list.outputs.items | length
    message: TDD mode needs at least one task that is not tagged `no-test`.
