version: 1
name: ack
description: >-
  Work through the board in docs/ack: a Developer implements, a fresh Test worker retests from outside, and the
  Coordinator judges the evidence.

inputs:
  request:
    type: string
    default: ""
    description: A new requirement, to become a product document and tasks that you confirm
  tasks:
    type: list
    default: []
    description: The ids of the open tasks to work on. Left out, all of them
  workspace:
    type: choice
    options: [here, worktree]
    default: "{{ data.ack.allowed_worktrees | first }}"
    description: In place with no commit, or on a new branch with one commit for each task

vars:
  # The environment variables that the white-box and black-box commands need.
  secrets: []

data:
  ack: {source: docs/ack, format: ack}

# Workers come only from the board's profiles, with the rights that project.md gives their role.
models: "{{ data.ack.models }}"
workers: "{{ data.ack.workers }}"
workspace: "{{ inputs.workspace }}"
secrets: "{{ vars.secrets }}"
setup:
  run: {from: "data.ack.project.setup if inputs.workspace == 'worktree' else none"}

plan:
  fingerprint_only: true
  require:
    - assert: data.ack.orchestrated
      message: >-
        This board has no `project.orchestration`, so it is for manual use only and no worker is started from it.
    - assert: data.ack.project.whitebox != '' and data.ack.project.blackbox != ''
      message: >-
        A task is done only when its white-box and black-box commands pass, and no command is guessed.
        Still to be set in docs/ack/project.md: {{ data.ack.project.unset | join(', ') }}.
    - assert: inputs.workspace in data.ack.allowed_worktrees
      message: The board's `allowedWorktrees` does not allow `{{ inputs.workspace }}`.
    - assert: inputs.request | trim != '' or data.ack.tasks | rejectattr('held') | list | length > 0
      message: >-
        The board has no task to dispatch.
        {% for task in data.ack.tasks if task.status != 'done' %}{{ task.id }}: {{ task.held }}. {% endfor -%}
        Add one with `status: open`, or give a request with -i request="…".
    # Some may be finished already, as when a run is planned again.
    - assert: >-
        data.ack.tasks | selectattr('id', 'in', inputs.tasks) | rejectattr('held') | list | length
        + data.ack.tasks | selectattr('id', 'in', inputs.tasks) | selectattr('status', 'in', ['done', 'leftover']) | list | length
        == inputs.tasks | unique | list | length
        and (not inputs.tasks or inputs.request | trim != ''
             or data.ack.tasks | selectattr('id', 'in', inputs.tasks) | rejectattr('held') | list != [])
      message: >-
        Not all of {{ inputs.tasks | join(', ') }} can be dispatched. These can:
        {{ data.ack.tasks | rejectattr('held') | map(attribute='id') | join(', ') }}.
  notes:
    - title: Knowledge that is given
      text: |
        {% for task in data.ack.tasks if not task.held and (not inputs.tasks or task.id in inputs.tasks) -%}
        {% for entry in task.knowledge -%}
        - {{ task.id }} gets {{ entry.ref }}: {{ entry.trigger }} {{ entry.reason }}
        {% endfor %}{% endfor %}
    - title: Open tasks, which run once you have confirmed the new ones
      text: |
        {% for task in data.ack.tasks if inputs.request | trim and not task.held and (not inputs.tasks or task.id in inputs.tasks) -%}
        - {{ task.id }} {{ task.title }}
        {% endfor %}
    - title: Not dispatched
      text: |
        {% for task in data.ack.tasks if task.held and task.status not in ['done', 'cancelled'] -%}
        - {{ task.id }} {{ task.title }}: {{ task.held }}
        {% endfor %}
    - title: Git
      text: >-
        {% if inputs.workspace == 'here' %}Nothing is committed or pushed, and no worktree is made.
        {%- else %}A worktree and a branch are made, with one commit for each task that is done. The branch is
        {{ 'pushed' if 'push' in run.grants else 'not pushed' }}. The board is written in your checkout.{% endif %}

x-parts:
  board: &board {file: docs/ack/tasks.yaml, format: ack, to: checkout}
  reread: &reread {source: docs/ack, format: ack, from: checkout}
  # In place nothing is undone, so nothing may go on before a person has looked.
  violation: &violation
    id: violation
    name: A worker changed what it may not
    when: inputs.workspace == 'here' and steps.attempt.violations | length > 0
    gate: hard
    on_failure: stop
    covers: []
    who: the owner of this checkout
    reason: >-
      {{ steps.attempt.violations | join(', ') }}. Nothing was undone. The edits are saved as {{ steps.attempt.rescue }},
      and the folder as it was before is {{ steps.attempt.base }}. Put these files right, then approve for the next
      round. Rejecting ends the run.
  verdict: &verdict
    id: verdict
    assert: steps.attempt.status != 'failed'
    message: "{{ steps.attempt.feedback }}"

phases:
  # The tests may fail here, but a tool that is missing ends the run before a worker is paid.
  - id: tools
    name: Try the project's tools
    check: {from: data.ack.project.whitebox}
    env: &service {BASE_URL: "{{ data.ack.project.base_url }}"}
    secrets: &secrets "{{ vars.secrets }}"
    covers: []
    on_failure: continue

  # The request is planned against the board as the run found it, which a later `--replan` does not change.
  - {id: found, read: *reread}

  - id: request
    name: Turn the request into tasks
    # A request whose tasks have been confirmed is not planned again, unless they were all cancelled.
    when: >-
      inputs.request | trim != '' and data.ack.tasks | selectattr('request_hash', 'eq', inputs.request | trim | sha256)
      | rejectattr('status', 'eq', 'cancelled') | list == []
    commit: "{{ 'Describe: ' ~ (inputs.request | trim | lines | first)[:60] if inputs.workspace == 'worktree' else '' }}"
    loop:
      max: 3
      steps:
        - id: attempt
          on_failure: continue
          steps:
            - id: draft
              worker: "{{ data.ack.coordinator }} (planning)"
              on_interrupt: reconcile
              prompt_file: prompts/plan.md
              outputs:
                tasks:
                  - {id: string, title: string, description: string, acceptance: [string], dependsOn: [string], scope: [string], productDoc: string}
            - id: documented
              assert: >-
                steps.draft.outputs.tasks | length > 0 and steps.draft.outputs.tasks | map(attribute='productDoc')
                | reject('matches', [data.ack.project.product_docs]) | list == []
              message: Give at least one task, each with its `productDoc` under {{ data.ack.project.product_docs }}/.
            - id: documents
              for_each:
                items: steps.draft.outputs.tasks | map(attribute='productDoc') | unique | list
                steps: [{id: written, read: {source: "{{ item }}", format: text}}]
            - id: fresh_ids
              assert: >-
                steps.draft.outputs.tasks | map(attribute='id') | select('search', '^[A-Za-z][A-Za-z0-9_.-]*$')
                | reject('in', steps.found.outputs.tasks | map(attribute='id') | list) | unique | list | length
                == steps.draft.outputs.tasks | length
              message: Each task needs an id of its own, such as T-7, that is not on the board yet.
        - *violation
        - id: receipts
          write:
            <<: *board
            append:
              receipts: {attemptId: "{{ run.id }}/request/{{ round.number }}", coordinator: "{{ steps.draft.receipts }}"}
        - *verdict
        - id: propose
          write: {<<: *board, append: {tasks: "{{ steps.draft.outputs.tasks }}"}}
        - {id: proposed, read: *reread}
        - id: sound
          assert: >-
            steps.proposed.outputs.tasks | selectattr('id', 'in', steps.draft.outputs.tasks | map(attribute='id') | list)
            | selectattr('flaw') | list == []
          message: "{% for task in steps.proposed.outputs.tasks if task.flaw %}{{ task.id }}: {{ task.flaw }}. {% endfor %}"
        - id: confirm
          name: Confirm the tasks
          gate: hard
          covers: []
          who: whoever made the request
          reason: |
            {{ steps.draft.summary }}
            {% for task in steps.proposed.outputs.tasks if task.id in steps.draft.outputs.tasks | map(attribute='id') | list %}
            {{ task.id }} {{ task.title }} ({{ task.product_doc }})
            {% for signal in task.acceptance %}  - {{ signal }}
            {% endfor %}{% for entry in task.knowledge %}  Knowledge {{ entry.ref }}: {{ entry.trigger }} {{ entry.reason }}
            {% endfor %}{% endfor %}
            They are on the board as `proposed`. Edit them there and approve, or reject with a note to have them redone.
        - id: open
          write:
            <<: *board
            append:
              confirmed: "{{ steps.draft.outputs.tasks | map(attribute='id') | list }}"
              requestHash: "{{ inputs.request | trim | sha256 }}"
        - {id: confirmed, read: *reread}

  - id: work
    name: Work through the tasks
    # The tasks share one workspace, so none may start on top of another that is half done.
    parks: run
    for_each:
      # The open tasks as they were reviewed in the plan, and the new ones as they were confirmed. After `--replan`, the
      # plan has those too.
      items: >-
        (data.ack.tasks | rejectattr('held') | rejectattr('request_hash', 'eq', inputs.request | trim | sha256)
          | selectattr('id', 'in', inputs.tasks or data.ack.tasks | map(attribute='id') | list) | list)
        + ((data.ack if steps.request.status == 'skipped' else steps.confirmed.outputs).tasks
          | rejectattr('held') | selectattr('request_hash', 'eq', inputs.request | trim | sha256) | list
          if inputs.request | trim else [])
      as: task
      key: task.id
      needs: task.needs
      concurrency: 1
      partial: true
      steps:
        - {id: now, read: *reread}
        - id: unchanged
          name: The task is still as it was reviewed
          assert: task.version in steps.now.outputs.tasks | map(attribute='version') | list
          message: "{{ task.id }} or its knowledge was edited after it was reviewed, so it is left for the next plan."
        - id: pin
          write:
            <<: *board
            select: "{{ task.id }}"
            set: {knowledgeRefs: "{{ task.knowledge | map(attribute='ref') | list }}"}

        - id: rounds
          commit: "{{ task.id ~ ': ' ~ task.title ~ '\n\n' ~ steps.develop.summary if inputs.workspace == 'worktree' else '' }}"
          on_failure: "{{ 'revert' if inputs.workspace == 'worktree' else 'continue' }}"
          loop:
            max: 3
            steps:
              - id: attempt
                on_failure: continue
                # These checks are about this round. The phase `whole` checks what is delivered.
                steps:
                  - id: develop
                    worker: "{{ task.developer }}"
                    on_interrupt: reconcile
                    prompt_file: prompts/develop.md
                    outputs:
                      knowledgeApplied: [string]
                      knowledgeCandidates:
                        - {name: string, scope: [string], trigger: string, reason: string, evidence: string, verification: string}
                  - id: whitebox
                    check: {from: data.ack.project.whitebox}
                    env: *service
                    secrets: *secrets
                    covers: []
                  - id: retest
                    worker: "{{ task.test }}"
                    on_interrupt: reconcile
                    prompt_file: prompts/retest.md
                    outputs:
                      knowledgeChecks: [{ref: string, result: holds|broken|untested, evidence: string}]
                  - id: observed
                    assert: steps.retest.status == 'ok'
                    message: "Test did not confirm every acceptance signal: {{ steps.retest.summary }}"
                  - id: blackbox
                    check: {from: data.ack.project.blackbox}
                    env: {<<: *service, ACK_TASKS: "{{ task.id }}"}
                    secrets: *secrets
                    covers: []
                  - id: verifiers
                    for_each:
                      items: task.knowledge | map(attribute='verification') | select | unique | list
                      steps: [{id: verify, check: {from: "data.ack.registry[item]"}, covers: []}]
                  - id: judge
                    worker: "{{ data.ack.coordinator }}"
                    on_interrupt: reconcile
                    prompt_file: prompts/judge.md
                    diff_from: "{{ steps.rounds.base }}"
                  - id: convinced
                    assert: steps.judge.status == 'ok'
                    message: "The Coordinator has doubts: {{ steps.judge.summary }}"
              - *violation
              - id: record
                write:
                  <<: *board
                  select: "{{ task.id }}"
                  append:
                    receipts:
                      # A round that is done again is another attempt.
                      attemptId: &attempt >-
                        {{ run.id }}/{{ task.id }}/{{ round.number }}
                        {%- if steps.develop.receipts | length > 1 %}.{{ steps.develop.receipts | length }}{% endif %}
                      developer: "{{ steps.develop.receipts }}"
                      test: "{{ steps.retest.receipts }}"
                      coordinator: "{{ steps.judge.receipts }}"
                    evidence:
                      attemptId: *attempt
                      outcome: "{{ 'failed' if steps.attempt.status == 'failed' else 'passed' }}"
                      summary: "{{ (steps.attempt.summary if steps.attempt.status == 'failed' else steps.judge.summary)[:500] }}"
                      checks:
                        whitebox: "{{ steps.whitebox.status }}"
                        blackbox: "{{ steps.blackbox.status }}"
                        knowledge: "{{ steps.verifiers.status if steps.verifiers.items else none }}"
                      knowledgeApplied: "{{ steps.develop.outputs.knowledgeApplied }}"
                      knowledgeCandidates: "{{ steps.develop.outputs.knowledgeCandidates }}"
                      knowledgeChecks: "{{ steps.retest.outputs.knowledgeChecks }}"
              - *verdict

        - id: outcome
          write:
            <<: *board
            select: "{{ task.id }}"
            set:
              status: "{{ 'leftover' if steps.rounds.status == 'failed' else 'done' }}"
              branch: "{{ none if steps.rounds.status == 'failed' else run.branch }}"
              rescueRef: "{{ steps.rounds.rescue }}"
        - id: left_edits
          name: "{{ task.id }} is leftover, and left edits behind"
          when: inputs.workspace == 'here' and steps.rounds.rescue != ''
          gate: hard
          on_failure: stop
          covers: []
          who: the owner of this checkout
          reason: >-
            Three rounds failed, and these files still hold their edits: {{ steps.rounds.changed_files | join(', ') }}.
            They are saved as {{ steps.rounds.rescue }}, and the folder as it was before is {{ steps.rounds.base }}.
            Keep or undo them, then approve to go on with the other tasks. Rejecting ends the run.
        - id: done
          assert: steps.rounds.status != 'failed'
          message: "leftover: {{ steps.rounds.summary }}"

  - id: whole
    name: Check the finished tasks together
    when: steps.work.items | selectattr('status', 'eq', 'ok') | list | length > 0
    steps:
      - id: whitebox
        check: {from: data.ack.project.whitebox}
        env: *service
        secrets: *secrets
        covers: &code ["**", "!docs/ack"]
      - id: blackbox
        check: {from: data.ack.project.blackbox}
        env:
          <<: *service
          ACK_TASKS: "{{ steps.work.items | selectattr('status', 'eq', 'ok') | map(attribute='key') | join(' ') }}"
        secrets: *secrets
        covers: *code

  - id: share
    when: inputs.workspace == 'worktree' and 'push' in run.grants and steps.whole.status == 'ok'
    publish: {push: {}}

  # A candidate becomes knowledge only if Test saw it hold, its registered verifier passes and a person agrees.
  - id: learn
    name: Promote verified knowledge
    when: data.ack.registry | length > 0
    for_each:
      items: steps.work.items | selectattr('status', 'eq', 'ok') | list
      as: done
      key: done.key
      steps:
        - id: candidates
          for_each:
            items: >-
              (done.steps.develop.outputs.knowledgeCandidates or []) | selectattr('verification', 'in', data.ack.registry)
              | selectattr('name', 'in', (done.steps.retest.outputs.knowledgeChecks or []) | selectattr('result', 'eq', 'holds')
              | map(attribute='ref') | list) | list
            as: candidate
            steps:
              - id: promote
                on_failure: continue
                steps:
                  - id: verify
                    check: {from: "data.ack.registry[candidate.verification]"}
                    covers: []
                  - id: activate
                    name: Activate this knowledge?
                    gate: hard
                    covers: []
                    who: the project's maintainer
                    reason: >-
                      From {{ done.key }}, for {{ candidate.scope | join(', ') }}: {{ candidate.trigger }} {{ candidate.reason }}
                      Test saw it hold, and the verifier `{{ candidate.verification }}` passed. Reject to leave it in the
                      task's evidence.
                  - id: write
                    write:
                      file: docs/ack/knowledge.yaml
                      format: ack
                      to: checkout
                      append:
                        entries:
                          - status: active
                            scope: "{{ candidate.scope }}"
                            trigger: "{{ candidate.trigger }}"
                            reason: "{{ candidate.reason }}"
                            evidence: ["{{ run.id }}/{{ done.key }}", "{{ candidate.evidence }}"]
                            verification: {ref: "{{ candidate.verification }}"}

outputs:
  done: steps.work.items | selectattr('status', 'eq', 'ok') | map(attribute='key') | list
  leftover: steps.work.items | selectattr('steps.rounds.status', 'eq', 'failed') | map(attribute='key') | list
