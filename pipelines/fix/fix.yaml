version: 1
name: fix
description: Make one change, check it and review it, with feedback for up to three rounds.

inputs:
  task: {type: string, description: "What to change: a bug report, or a small feature"}

vars:
  # The project's check, as shell text or an argv list. Set it in .runner/fix.yaml, which extends this file.
  check: null
  # More commands that the coder may run, exact or ending in `*`. It can always run the check, and single tests.
  commands: []
  # Globs of files that the coder may not change, such as the tests that define the task.
  protect: []
  # Globs of files that are tests, although their names and folders do not say so.
  test_paths: []
  # Environment variables that the check needs, such as the token of a private registry.
  secrets: []
  rounds: 3

secrets: "{{ vars.secrets }}"

workers:
  coder:
    tier: standard
    escalate: true
    access: write
    commands: "{{ (vars.check | runnable) + vars.commands }}"
    protect: "{{ vars.protect }}"
  reviewer:
    tier: deep
    access: read
    commands: "{{ vars.check | runnable }}"

plan:
  require:
    - assert: inputs.task | trim != ''
      message: The task is blank. Say what to change with -i task="…".

phases:
  # A check that cannot run is an error, which ends the run before an agent is paid.
  # One that fails is how a bug looks, so its output goes to the coder.
  - id: baseline
    name: Run the check before the change
    check: {from: vars.check}
    secrets: "{{ vars.secrets }}"
    on_failure: continue

  - id: build
    name: Implement, check and review
    commit: |-
      {% if steps.implement.outputs.commit_message -%}
      {{ steps.implement.outputs.commit_message }}
      {%- else -%}
      {{ (inputs.task | trim | lines | first)[:72] }}

      {{ steps.implement.summary }}
      {%- endif %}
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: implement
          worker: coder
          prompt_file: prompts/implement.md
          outputs: {commit_message: string?}

        - id: changed
          run: if git diff --quiet "$BASE" HEAD --; then echo Nothing has changed.; exit 1; fi
          env: {BASE: "{{ run.base }}"}

        # What git ignores is not delivered, so the check must not find it either. A change that no test
        # shows is delivered, but needs a sign-off.
        - id: test
          check: {from: vars.check}
          secrets: "{{ vars.secrets }}"
          fresh: true
          proof: expected
          test_paths: "{{ vars.test_paths }}"

        - id: review
          worker: reviewer
          prompt_file: prompts/review.md
          diff_from: "{{ run.base }}"
          outputs: {concerns: [string]}

outputs:
  summary: steps.implement.summary
  concerns: steps.review.outputs.concerns
