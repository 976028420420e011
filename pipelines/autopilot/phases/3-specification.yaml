version: 1
name: specification
description: Writes the specs, the design and the tasks, until OpenSpec accepts them
inherit: true

inputs:
  change: {type: map}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: ../parts/blocked.yaml
          with: {gate: Phase 3, why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          loop:
            max: 4
            steps:
              - id: specify
                worker: specifier
                let:
                  route: routing.phase_3.attempts[inputs.change.complexity][round.number - 1]
                tier:
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
                prompt_file: ../prompts/specify.md
                paths: ["{{ inputs.change.folder }}"]
                protect: ["{{ inputs.change.folder }}/context"]
                artifacts: ["{{ inputs.change.folder }}/design.md", "{{ inputs.change.tasks }}"]
              - id: task_list
                use: ../parts/task-list.yaml
                with: {change: "{{ inputs.change }}"}
              - id: validate
                check: [openspec, validate, "{{ inputs.change.name }}", --type, change, --strict, --no-interactive]
                env: &quiet {OPENSPEC_TELEMETRY: "0"}
                covers: []
              # A delta can be valid and still not fit the project's specs. A check is undone, so this only rehearses.
              - id: rehearse_archive
                check_file: ../scripts/rehearse-archive.sh
                env: {<<: *quiet, CHANGE: "{{ inputs.change.name }}"}
                covers: []
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned in phase 3.

  - id: risks
    when: vars.risk_reports
    use: ../parts/risks.yaml
    with: {change: "{{ inputs.change }}", phase: 3}
  - id: checkpoint
    use: ../parts/checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-3-ff
      status: "{{ 'warning' if steps.blocked.outputs.choice == 'override' else 'ok' }}"
      summary: "{{ steps.specify.summary }}"
      fields: {phase: 3, artifacts: "{{ steps.gate.changed_files }}"}

commit: "autopilot: specify {{ inputs.change.name }}"
