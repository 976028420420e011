version: 1
name: deploy
description: Deploys one commit to staging and smoke-tests it. A missing grant or secret waits for a person.
inherit: true

inputs:
  commit: {type: string, description: The commit that CI checked. Another one is deployed anew}
  scope: {type: list}

phases:
  - id: permitted
    name: "{{ 'staging 部署权限' if in_chinese else 'Permission to deploy to staging' }}"
    grant: staging
    on_withheld: wait
    steps:
      - id: merge
        name: "{{ '合并到 staging 分支' if in_chinese else 'Merge into the staging branch' }}"
        when: vars.staging.branch != ''
        publish: {push: {into: "{{ vars.staging.branch }}"}}
        on_withheld: wait

      - id: deploy
        run: {from: vars.staging.deploy}
        # A deployment acts outside the worktree. The grant allows that.
        contained: false
        service: true
        secrets: "{{ vars.staging.secrets }}"
        on_withheld: wait
        env:
          REQ_ID: "{{ req_id }}"
          REQ_COMMIT: "{{ inputs.commit }}"
          REQ_SCOPE: "{{ inputs.scope | join('\n') }}"

  - {id: smoke, use: smoke.yaml}

  - id: record
    commit: "REQ-{{ req_id }}: record the deployment to staging"
    write:
      file: "{{ folder }}/deployment.md"
      text: |
        # REQ-{{ req_id }}: {{ '部署记录' if in_chinese else 'deployment record' }}

        - Commit: {{ inputs.commit }}
        - Time: {{ run.now }}
        - Run: {{ run.id }}
        - Scope: {{ inputs.scope | join(', ') }}
        - Command: `{{ vars.staging.deploy }}`
        {%- for aspect, command in vars.staging.smoke | items %}
        - Smoke test of {{ aspect }} passed: `{{ command }}`
        {%- endfor %}

        {{ steps.deploy.stdout | trim | indent(4, true) }}
