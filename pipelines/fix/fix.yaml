version: 1
name: fix
description: Make one change, check it and review it, with feedback for up to three rounds.

inputs:
  task: {type: string, description: "What to change: a bug report, or a small feature"}
  deliver: {type: choice, options: [branch, pr], default: branch, description: A local branch or a pull request}
  follow: {type: bool, default: false, description: Open a pull request and see it through CI and review}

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
  # With follow=true: the most updates of a pull request, how long CI may take, and how long to wait for a review.
  updates: 5
  wait_for_ci: 2h
  wait_for_reviews: 0s

let:
  task: inputs.task | trim
  follows: inputs.follow
  opens_a_pull_request: inputs.deliver == 'pr' or inputs.follow
  check_command: vars.check if vars.check is string else vars.check | join(' ')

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
    - assert: task != ''
      message: The task is blank. Say what to change with -i task="…".
    - assert: not opens_a_pull_request or ('push' in run.grants and 'pr' in run.grants)
      message: A pull request needs --allow push,pr.
    - assert: not inputs.follow or 'comment' in run.grants
      message: follow=true replies in the pull request's threads. Grant that too, with --allow push,pr,comment.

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
    let:
      subject: (task | lines | first)[:72]
      commit_message: steps.implement.outputs.commit_message or subject ~ '\n\n' ~ steps.implement.summary
    commit: "{{ commit_message }}"
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: implement
          worker: coder
          prompt_file: prompts/implement.md
          outputs: {commit_message: string?}

        # The commit is made after the loop, when a refusal could no longer go back to the coder.
        - id: changed
          run_file: scripts/can-commit.sh
          env: {BASE: "{{ run.base }}"}
          stdin: "{{ commit_message }}\n"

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

  - id: pull_request
    when: opens_a_pull_request
    publish:
      pr:
        title: "{{ (task | lines | first)[:72] }}"
        body: "{% for work in run.work %}{{ work.markdown }}{% endfor %}"

  - id: follow
    name: See the pull request through CI and review
    when: follows
    use: ../shepherd/parts/follow.yaml
    with: {pr: "{{ steps.pull_request.url }}", coder: coder, reviewer: reviewer}

outputs:
  summary: steps.implement.summary
  concerns: steps.review.outputs.concerns
