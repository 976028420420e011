version: 1
name: task-list
description: Fails unless a fresh list of tasks can be worked through
inherit: true

inputs:
  change: {type: map}

let:
  tasks: steps.list.outputs.items
  testable: {each: task, in: tasks, where: "'no-test' not in task.tags"}

phases:
  - id: list
    read: {source: "{{ inputs.change.tasks }}", format: checklist}
  - id: all_open
    assert: tasks != [] and tasks | selectattr('done') == []
    message: "{{ inputs.change.tasks }} needs at least one task, written `- [ ] 1.1 …`, and none that is ticked already."
  - id: something_to_test
    when: uses_tdd
    assert: testable | any
    message: TDD mode needs at least one task that is not tagged `no-test`.
