version: 1
name: scope
description: Derives what to deploy from the linked tasks, or else from the changed files, and goes on unasked.
inherit: true

let:
  linked: {each: task, in: steps.linked.outputs.tasks, where: "task.linkRole in ['deploy', 'implementation']", select: task.title}
  scope: steps.derived.stdout | trim | lines

phases:
  - id: linked
    when: vars.tracker.tasks != ''
    run: {from: vars.tracker.tasks}
    secrets: "{{ vars.tracker.secrets }}"
    env: {REQ_ID: "{{ req_id }}"}
    outputs: {tasks: [{title: string, linkRole: string}]}

  - id: derived
    run_file: ../scripts/scope.sh
    env: {BASE: "{{ run.base }}", DOCS: "{{ vars.docs }}"}
    stdin: "{{ linked | join('\n') }}"

  - id: deployment_scope
    name: "{{ '部署范围确认' if in_chinese else 'The deployment scope' }}"
    gate: soft
    reason: |-
      {{ '部署范围' if in_chinese else 'Deployment scope' }} (待用户确认): {{ scope | join(', ') }}
      {{ '依据' if in_chinese else 'Grounds' }}: {{ 'the tasks linked as deploy or implementation' if linked else 'no task is linked, so what this run changed' }}
    who: "{{ requester }}"

  - id: record
    use: note.yaml
    with:
      title: "{{ '部署范围' if in_chinese else 'Deployment scope' }}"
      text: "{{ steps.deployment_scope.summary }}"

outputs:
  scope: scope
