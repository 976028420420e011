version: 1
name: red-team
description: An attacker writes reproducers, runner runs them, and one that fails sends the code back
inherit: true

inputs:
  change: {type: map}
  before: {type: list}

let:
  reproducers: steps.attack.outputs.reproducers or []
  results: steps.trial.outputs.results or []
  found: results | map(attribute='found') | flatten | unique
  added: results | map(attribute='added') | sum
  failures: {each: result, in: results, select: result.failed + result.errors}
  newly_skipping: {each: result, in: results, where: result.newly_skipped > 0}

phases:
  - id: gate
    loop:
      max: 10
      steps:
        - id: blocked
          when: round.number > 1
          use: ../parts/blocked.yaml
          with: {gate: Writing the reproducers, why: "{{ round.feedback }}", overridable: true}
        - id: attempt
          when: steps.blocked.outputs.choice not in ['abandon', 'override']
          loop:
            max: 3
            steps:
              - id: attack
                worker: attacker
                prompt_file: ../prompts/attack.md
                diff_from: "{{ run.base }}"
                outputs:
                  reproducers:
                    - category: boundary|concurrency|state-pollution|dependency-regression|backward-incompat
                      name: string
                      suspicion: string
              - id: old_tests
                use: ../parts/old-tests.yaml
                with:
                  base: "{{ steps.gate.base }}"
                  told: "{{ steps.blocked.status != 'skipped' }}"
                  explanation: "{{ steps.attack.summary }}"
              - id: five_categories
                assert: reproducers | map(attribute='category') | unique | length == 5
                message: Each of the five categories needs a reproducer.
              - id: trial
                use: ../parts/suites.yaml
                with:
                  group: tests
                  purpose: red
                  before: "{{ inputs.before }}"
                  look_for: "{{ reproducers | map(attribute='name') }}"
              - id: they_ran
                when: results | rejectattr('counted') == []
                assert: found | length == reproducers | length and added >= reproducers | length and newly_skipping == []
                message: >-
                  Each reproducer must be a new test with a name of its own, which a suite runs and does not skip. The
                  reports hold {{ added }} new tests, and of yours:
                  {{ found | join(', ') or 'none' }}.
  - id: passed
    assert: steps.blocked.outputs.choice != 'abandon'
    message: Abandoned in phase 5.5.
  - id: claim
    when: steps.trial.status == 'ok' and steps.they_ran.status == 'skipped'
    gate: soft
    reason: A suite writes no JUnit report, so it is the agent's claim that every reproducer is among the tests that ran.

  - id: verify
    use: ../parts/verify.yaml
    with: {change: "{{ inputs.change }}", gate: The gate from phase 5.5 to 6, before: "{{ inputs.before }}", no_new_skips: true}

  - id: keep
    write:
      file: "{{ inputs.change.folder }}/context/redteam-report.json"
      set:
        reproducers: "{{ reproducers }}"
        failed_at_first: "{{ failures | sum }}"
        repaired: "{{ not steps.verify.outputs.first_try }}"
  - id: checkpoint
    use: ../parts/checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-5.5-redteam
      status: "{{ 'warning' if steps.blocked.outputs.choice == 'override' else 'ok' }}"
      summary: "{{ steps.attack.summary }}"
      fields:
        phase: 5.5
        redteam:
          total_reproducers: "{{ reproducers | length }}"
          blocking_reproducers: "{{ steps.verify.outputs.tests | map(attribute='failed') | sum }}"
          recommendation: proceed_to_phase6

commit: "autopilot: attack {{ inputs.change.name }}"
