version: 1
name: shepherd
description: See a pull request through CI and review, with a verified commit or a reason for each comment.

inputs:
  pr: {type: string, description: The number or URL of the pull request}

vars:
  # The project's check, as shell text or an argv list. Set it in .runner/shepherd.yaml, which extends this file.
  check: null
  # More commands that the coder may run, exact or ending in `*`. It can always run the check, and single tests.
  commands: []
  # Globs of files that the coder may not change.
  protect: []
  # Globs of files that are tests, although their names and folders do not say so.
  test_paths: []
  # Environment variables that the check needs, such as the token of a private registry.
  secrets: []
  # The most times that the pull request is worked on.
  updates: 5
  # How long CI may take over one push.
  wait_for_ci: 2h
  # How long a pull request that is green waits for a review.
  wait_for_reviews: 0s

secrets: "{{ vars.secrets }}"
budget: {time: 24h}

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
    - assert: "'push' in run.grants and 'comment' in run.grants"
      message: shepherd pushes to the pull request and replies in its threads. Grant both with --allow push,comment.

phases:
  - id: shepherd
    use: ./parts/follow.yaml
    with: {pr: "{{ inputs.pr }}", coder: coder, reviewer: reviewer}

outputs:
  state: steps.shepherd.outputs.state
