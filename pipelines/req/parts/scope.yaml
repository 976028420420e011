version: 1
name: scope
description: Derives what to deploy from the linked tasks, or else from the changed files, and goes on unasked.
inherit: true

inputs:
  req: {type: map}

phases:
  - id: linked
    when: vars.tracker.tasks != ''
    run: {from: vars.tracker.tasks}
    secrets: "{{ vars.tracker.secrets }}"
    env: {REQ_ID: "{{ inputs.req.id }}"}
    outputs: {tasks: [{title: string, linkRole: string}]}

  - id: derived
    run: |
      scope=$(cat)
      [ -n "$scope" ] || scope=$(git -c core.quotePath=false diff --name-only "$BASE" HEAD -- . ":!$DOCS")
      echo "${scope:-the whole project}"
    env: {BASE: "{{ run.base }}", DOCS: "{{ vars.docs }}"}
    stdin: >-
      {{ (steps.linked.outputs.tasks or []) | selectattr('linkRole', 'in', ['deploy', 'implementation']) | join('\n', attribute='title') }}

  - id: deployment_scope
    name: "{{ '部署范围确认' if inputs.req.zh else 'The deployment scope' }}"
    gate: soft
    reason: |-
      {%- set linked = (steps.linked.outputs.tasks or []) | selectattr('linkRole', 'in', ['deploy', 'implementation']) | list -%}
      {{ '部署范围' if inputs.req.zh else 'Deployment scope' }} (待用户确认): {{ steps.derived.stdout | trim | lines | join(', ') }}
      {{ '依据' if inputs.req.zh else 'Grounds' }}: {{ 'the tasks linked as deploy or implementation' if linked else 'no task is linked, so what this run changed' }}
    who: "{{ '用户' if inputs.req.zh else 'the requester' }}"

  - id: record
    use: note.yaml
    with:
      req: "{{ inputs.req }}"
      title: "{{ '部署范围' if inputs.req.zh else 'Deployment scope' }}"
      text: "{{ steps.deployment_scope.summary }}"

outputs:
  scope: steps.derived.stdout | trim | lines
