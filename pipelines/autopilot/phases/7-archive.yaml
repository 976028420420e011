version: 1
name: archive
description: Archives the change if nothing speaks against it. This gate cannot be overridden
inherit: true

inputs:
  change: {type: map}
  before: {type: list}
  objections: {type: map, description: What phase 6 found}

let:
  route: routing.phase_7.attempts[inputs.change.complexity][0]

x-tier: &tier [{tier: "{{ route.tier }}", reason: "{{ route.reason }}"}]

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: ../parts/blocked.yaml
          with: {gate: The archive, why: "{{ round.feedback }}"}
        - id: attempt
          when: steps.blocked.outputs.choice != 'abandon'
          steps:
            - id: mending
              when: steps.blocked.outputs.choice == 'fix'
              use: ../parts/mend.yaml
              with: {change: &change "{{ inputs.change }}", feedback: "{{ steps.blocked.outputs.feedback }}"}
            - id: again
              when: round.number > 1 and not is_minimal
              use: 6-report.yaml
              with: {change: *change, before: "{{ inputs.before }}", note: "{{ steps.blocked.outputs.feedback }}"}
            - id: task_list
              read: {source: "{{ inputs.change.tasks }}", format: checklist}
            - id: checkpoints
              for_each:
                items: >-
                  ['phase-1-requirements']
                  + (['phase-2-openspec', 'phase-3-ff', 'phase-4-tdd-override' if uses_tdd else 'phase-4-testing']
                     if is_full else [])
                  + ['phase-5-implement']
                  + (['phase-5.5-redteam'] if data.config.phases.redteam.enabled else [])
                  + (['phase-6-report'] if not is_minimal else [])
                steps:
                  - id: recorded
                    read: {source: "{{ inputs.change.folder }}/context/phase-results/{{ item }}.json", format: json}
                    on_failure: continue
                  - id: is_ok
                    assert: steps.recorded.status == 'ok' and steps.recorded.outputs.status | default('') in ['ok', 'warning']
                    on_failure: continue
            - id: readiness
              let:
                found_in_phase_6: steps.again.outputs.objections or inputs.objections
                bad_checkpoints:
                  {each: checkpoint, in: steps.checkpoints.items, where: checkpoint.steps.is_ok.status != 'ok', select: checkpoint.key}
              use: ../parts/readiness.yaml
              with:
                change: *change
                objections: "{{ dict(found_in_phase_6, all_tasks_done=steps.task_list.outputs.open, all_checkpoints_ok=bad_checkpoints) }}"
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned before the archive.

  - id: upkeep
    when: data.config.engineering_auto_sync.enabled
    steps:
      - id: sync_docs
        worker: librarian
        tier: *tier
        prompt_file: ../prompts/sync-docs.md
        diff_from: "{{ run.base }}"
        on_failure: revert
      - id: audit_tests
        worker: archivist
        tier: *tier
        prompt_file: ../prompts/audit-tests.md
        diff_from: "{{ run.base }}"
        outputs: {findings: [string]}
      - id: stale_tests
        when: steps.audit_tests.outputs.findings != []
        gate: soft
        reason: "Tests that need a person's care:\n- {{ steps.audit_tests.outputs.findings | join('\n- ') }}"

  - id: sum_up
    worker: archivist
    tier: *tier
    prompt_file: ../prompts/sum-up.md
    outputs: {headline: string, account: string, lessons: [string]}
  - id: keep_summary
    write:
      file: "{{ inputs.change.folder }}/context/summary.md"
      text: |
        # {{ steps.sum_up.outputs.headline }}

        {{ steps.sum_up.outputs.account }}
  - id: keep_lessons
    when: steps.sum_up.outputs.lessons != []
    write:
      file: openspec/lessons.md
      append: |
        ## {{ inputs.change.name }}

        {% for lesson in steps.sum_up.outputs.lessons %}- {{ lesson }}
        {% endfor %}

  - id: may_archive
    when: not data.config.gates.archive_auto_on_readiness
    gate: hard
    reason: "The change is ready to be archived: {{ steps.sum_up.outputs.headline }}"
  - id: archive
    when: is_full
    run_file: ../scripts/archive.sh
    env: {CHANGE: "{{ inputs.change.name }}", OPENSPEC_TELEMETRY: "0"}
  - id: checkpoint
    use: ../parts/checkpoint.yaml
    with:
      change: {folder: &folder "{{ steps.archive.stdout | trim or inputs.change.folder }}"}
      file: phase-7-summary
      summary: "{{ steps.sum_up.outputs.headline }}"
      fields: {phase: 7, change_name: "{{ inputs.change.name }}", archive_path: *folder}

outputs:
  folder: steps.archive.stdout | trim or inputs.change.folder
  headline: steps.sum_up.outputs.headline

commit: "autopilot: archive {{ inputs.change.name }}"
