version: 1
name: staging
description: Deploys as AGENTS.md lays down, until the smoke test passes. It cannot be bypassed.
inherit: true

inputs:
  found: {type: map}
  dev: {type: map, description: The outputs of the dev stage}
  integration: {type: map, description: The outputs of the integration stage}
  testing: {type: map, description: The outputs of the testing stage}

let:
  operator: "'运维' if in_chinese else 'whoever operates staging'"

phases:
  # There is nothing to approve until the plan has the commands, so a decision only brings the question back.
  - id: commands
    when: not data.conventions or not has_staging_commands
    loop:
      max: 5
      until: "false"
      steps:
        - id: no_convention
          name: "{{ '缺少 staging 部署约定' if in_chinese else 'No staging convention' }}"
          gate: hard
          reason: >-
            {{ 'The plan lacks the commands of the staging convention' if data.conventions else 'The project has no AGENTS.md' }}.
            Approving only asks again. Describe staging in AGENTS.md, set vars.staging.deploy and the four of vars.staging.smoke in
            .runner/req.yaml, and run: runner resume {{ run.id }} --replan
          who: "{{ operator }}"

  # A deployment from before this run stands if it is of this code and still passes its smoke test.
  - id: standing
    when: inputs.found.stage == 'staging'
    on_failure: revert
    steps:
      - id: record
        read: {source: "{{ folder }}/deployment.md", format: text}
      - id: same_code
        let:
          deployed: "steps.record.outputs | search('(?m)^- Commit: ([0-9a-f]+)$') or 'no-commit'"
        check: [git, diff, --quiet, "{{ deployed }}", HEAD, --, ":(exclude){{ vars.docs }}", ":(exclude).ai-proj"]
        covers: "{{ code }}"
      - {id: smoke, use: ../parts/smoke.yaml}

  - id: work
    when: steps.standing.status != 'ok'
    steps:
      - id: compare
        worker: reviewer
        tier: standard
        prompt_file: ../prompts/convention.md
        outputs: {convention: followed|differs|missing}

      - id: convention
        name: "{{ 'staging 部署约定' if in_chinese else 'The staging convention' }}"
        when: steps.compare.outputs.convention != 'followed'
        gate: hard
        reason: |-
          {{ steps.compare.summary }}
          Approve to deploy with the planned commands regardless. Or mend AGENTS.md or vars.staging, and run: runner resume {{ run.id }} --replan
        who: "{{ operator }}"
        covers: [AGENTS.md]

      - {id: extent, use: ../parts/scope.yaml}

      - id: rounds
        loop:
          max: "{{ vars.rounds }}"
          steps:
            - id: diagnose
              when: round.number > 1 and round.history[-1].steps.rollout.status == 'failed'
              worker: reviewer
              prompt_file: ../prompts/diagnose.md
              outputs: {cause: code|passing|permission|external|approach, same_as_before: bool}

            - id: stuck
              name: "{{ '冒烟连续失败' if in_chinese else 'The same failure on staging, twice' }}"
              when: >-
                round.number > 2 and steps.diagnose.outputs.same_as_before == true
                and steps.diagnose.outputs.cause in ['permission', 'external', 'approach']
              gate: hard
              reason: "{{ steps.diagnose.summary }}\nApprove to try again once that is settled.\n{{ round.feedback }}"
              who: "{{ operator }}"
              covers: []

            - id: change
              when: >-
                round.number > 1 and (steps.diagnose.outputs.cause in [none, 'code']
                or (steps.diagnose.outputs.cause == 'approach' and steps.stuck.status == 'ok'))
              use: ../parts/change.yaml
              with:
                found: "{{ inputs.found }}"
                stage: staging
                problem: "{{ round.feedback }}\n\n{{ steps.diagnose.summary }}\n\n{{ steps.stuck.note }}"
                tried: "{{ round.history | map(attribute='steps.change.outputs.summary') | select }}"

            - &ci
              id: ci
              check: {from: vars.ci}
              secrets: "{{ vars.secrets }}"
              covers: "{{ code }}"
              on_failure: "{{ inputs.dev.ci_failure }}"

            - &retest
              id: retest
              name: A mend passes the earlier stages' tests before it is deployed
              when: steps.change.status != 'skipped'
              steps:
                - id: integration_tests
                  when: vars.integration != ''
                  check: {from: integration_command}
                  secrets: "{{ vars.secrets }}"
                  covers: "{{ code }}"
                  on_failure: "{{ inputs.integration.failure }}"
                - id: acceptance_tests
                  when: vars.test != ''
                  check: {from: acceptance_command}
                  secrets: "{{ vars.secrets }}"
                  covers: "{{ code }}"
                  on_failure: "{{ inputs.testing.failure }}"

            - &rollout
              id: rollout
              use: ../parts/deploy.yaml
              with: {commit: "{{ steps.ci.commit }}", scope: "{{ steps.extent.outputs.scope }}"}
          exhausted:
            - id: unverified
              name: "{{ 'staging 验证未通过' if in_chinese else 'Staging is not verified' }}"
              gate: hard
              reason: "Mend the cause, then approve to deploy and smoke-test once more.\n{{ round.feedback }}"
              who: "{{ operator }}"
              covers: []
            - *ci
            - *retest
            - *rollout

outputs:
  commit: steps.ci.commit or steps.same_code.commit
