version: 1
name: proposal
description: Opens the OpenSpec change and writes its proposal
inherit: true

inputs:
  change: {type: map}

phases:
  # OpenSpec refuses a folder that exists. What phase 1 put there is committed, so git brings it back.
  - id: open
    run_file: ../scripts/open-change.sh
    env: {CHANGE: "{{ inputs.change.name }}", OPENSPEC_TELEMETRY: "0"}

  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: ../parts/blocked.yaml
          with: {gate: Phase 2, why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          loop:
            max: 4
            steps:
              - id: propose
                worker: proposer
                let:
                  route: routing.phase_2.attempts[inputs.change.complexity][round.number - 1]
                tier:
                  - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
                prompt_file: ../prompts/propose.md
                paths: ["{{ inputs.change.folder }}"]
                protect: ["{{ inputs.change.folder }}/context"]
                artifacts: ["{{ inputs.change.folder }}/proposal.md"]
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned in phase 2.

  - id: checkpoint
    use: ../parts/checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-2-openspec
      status: "{{ 'warning' if steps.blocked.outputs.choice == 'override' else 'ok' }}"
      summary: "{{ steps.propose.summary }}"
      fields: {phase: 2, artifacts: "{{ steps.gate.changed_files }}"}

commit: "autopilot: propose {{ inputs.change.name }}"
