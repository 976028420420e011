version: 1
name: released
description: Releases what staging verified. It needs the grant `production`, and then a person's word.
inherit: true

inputs:
  req: {type: map}
  commit: {type: string}

phases:
  - id: production
    name: "{{ '生产发布授权' if inputs.req.zh else 'The production release' }}"
    gate: hard
    reason: "Commit {{ inputs.commit[:10] }} is verified on staging.\n{{ run.branch }}:{{ inputs.req.folder }}/deployment.md"
    who: "{{ '用户' if inputs.req.zh else 'whoever may release to production' }}"
    covers: "{{ inputs.req.code }}"

  - id: release
    run: {from: vars.production.release}
    contained: false
    service: true
    secrets: "{{ vars.production.secrets }}"
    on_withheld: wait
    env: {REQ_ID: "{{ inputs.req.id }}", REQ_COMMIT: "{{ inputs.commit }}"}

  - id: record
    use: ../parts/note.yaml
    with:
      req: "{{ inputs.req }}"
      title: "{{ '生产发布' if inputs.req.zh else 'Production release' }}"
      text: "Commit {{ inputs.commit }} was released at {{ run.now }}. It was {{ steps.production.summary }}"
