# Follows one pull request. `shepherd` is this part alone, and `fix` and `flock` use it for what they open.
version: 1
inherit: true

inputs:
  pr: {type: string, description: The number or URL of the pull request}
  coder: {type: string, description: The worker that makes changes}
  reviewer: {type: string, description: The worker that reviews them}

phases:
  - id: watch
    name: Wait for the pull request, and deal with what comes
    let:
      pull: steps.news.outputs
      is_open: steps.news.status == 'ok' and pull.state == 'open'
      open_threads: {each: thread, in: "pull.threads if is_open else []", where: not thread.answered}
      # A failure that the base has too is not this pull request's to mend.
      failures: {each: check, in: "pull.checks if is_open else []", where: check.status == 'failed' and not check.on_base}
      has_work: is_open and (open_threads | any or failures | any or pull.needs_merge)
      # Without a new commit, CI would only report the same failure again.
      made_progress: steps.update.status == 'ok' and (steps.update.items[0].commit != pull.head.commit or open_threads | any)
    loop:
      # The last round only looks at the result of the one before.
      max: "{{ vars.updates + 1 }}"
      until: not made_progress
      steps:
        - id: news
          wait: {pull_request: "{{ inputs.pr }}", reviews_within: "{{ vars.wait_for_reviews }}"}
          timeout: "{{ vars.wait_for_ci }}"
          on_failure: continue

        # Each update starts on a branch of its own from the pull request's head, so it has every person's push.
        - id: update
          name: Update the pull request
          let:
            may_update: has_work and round.number <= vars.updates
          when: may_update
          on_failure: continue
          for_each:
            items: "[pull.number]"
            worktree: true
            base: "[pull.head.commit, pull.base.commit] if pull.needs_merge else pull.head.commit"
            merge:
              resolve:
                worker: "{{ inputs.coder }}"
                prompt_file: ../prompts/merge.md
                review: {worker: "{{ inputs.reviewer }}", prompt_file: ../prompts/review-merge.md}
            steps:
              - id: tries
                let:
                  has_edits: steps.respond.status != 'skipped' and steps.respond.commit != steps.update.base
                  update_message: steps.respond.outputs.commit_message or 'Address CI and review\n\n' ~ steps.respond.summary
                commit: "{{ update_message if has_edits else '' }}"
                loop:
                  max: 3
                  steps:
                    # A merge of the base may mend CI by itself, so it is tried without an agent first.
                    - id: respond
                      let:
                        needs_an_agent: open_threads | any or not pull.needs_merge or round.number > 1
                      when: needs_an_agent
                      worker: "{{ inputs.coder }}"
                      prompt_file: ../prompts/respond.md
                      outputs:
                        commit_message: string?
                        answers: {"?": [{thread: string, changed: bool, text: string}]}

                    - id: recheck
                      let:
                        has_new_commits: has_edits or pull.needs_merge
                      when: has_new_commits
                      check: {from: vars.check}
                      secrets: "{{ vars.secrets }}"
                      fresh: true
                      test_paths: "{{ vars.test_paths }}"

                    - id: inspect
                      when: has_edits
                      worker: "{{ inputs.reviewer }}"
                      prompt_file: ../prompts/review.md
                      diff_from: "{{ steps.update.base }}"

              - id: push_update
                publish: {push: {pr: "{{ inputs.pr }}"}}

              - id: replies
                when: steps.push_update.status == 'ok'
                for_each:
                  items: open_threads
                  as: thread
                  key: thread.id
                  concurrency: 1
                  let:
                    answers: {each: answer, in: "steps.respond.outputs.answers or []", where: answer.thread == thread.id}
                    led_to_a_change: answers[0].changed if answers | any else true
                    is_in_the_push: led_to_a_change and steps.respond.commit != steps.update.base
                  steps:
                    - id: reply
                      publish:
                        reply:
                          pr: "{{ inputs.pr }}"
                          thread: "{{ thread.id }}"
                          body: |
                            {{ 'Done in ' ~ steps.push_update.commit ~ '.' if is_in_the_push else 'Nothing was changed for this.' }}

                            {{ (answers[0].text if answers | any else steps.respond.summary) | markdown }}

  - id: outcome
    name: The pull request needs nothing more
    let:
      last: steps.news.outputs
      was_read: steps.news.status == 'ok'
      unanswered: {each: thread, in: "last.threads if was_read else []", where: not thread.answered}
      is_ready: was_read and last.ci in ['passed', 'none'] and not last.needs_merge and unanswered == []
      only_fails_as_its_base: was_read and last.ci == 'failed' and last.checks | selectattr('on_base') | any
    assert: is_ready or (was_read and last.state != 'open')
    message: >-
      {{ steps.news.summary }}.
      {% if steps.update.status == 'failed' %}The update failed: {{ steps.update.summary }}
      {%- elif steps.update.status == 'ok' %}The worker found nothing to change.
      {%- elif steps.watch.rounds | length > vars.updates %}It has had its {{ vars.updates }} updates.
      {%- elif only_fails_as_its_base %}Its base fails in the same way, so no agent was asked.
      {%- endif %}

outputs:
  state: steps.news.summary
