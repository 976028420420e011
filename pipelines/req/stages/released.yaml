version: 1
name: released
description: Releases what staging verified. It needs the grant `production`, and then a person's word.
inherit: true

inputs:
  commit: {type: string}

phases:
  - id: production
    name: "{{ '生产发布授权' if in_chinese else 'The production release' }}"
    gate: hard
    reason: "Commit {{ inputs.commit[:10] }} is verified on staging.\n{{ run.branch }}:{{ folder }}/deployment.md"
    who: "{{ '用户' if in_chinese else 'whoever may release to production' }}"
    covers: "{{ code }}"

  - id: release
    run: {from: vars.production.release}
    contained: false
    service: true
    secrets: "{{ vars.production.secrets }}"
    on_withheld: wait
    env: {REQ_ID: "{{ req_id }}", REQ_COMMIT: "{{ inputs.commit }}"}

  - id: record
    use: ../parts/note.yaml
    with:
      title: "{{ '生产发布' if in_chinese else 'Production release' }}"
      text: "Commit {{ inputs.commit }} was released at {{ run.now }}. It was {{ steps.production.summary }}"
