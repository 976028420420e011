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

let:
  project: data.ack.project
  board: data.ack.tasks
  in_place: inputs.workspace == 'here'
  request: inputs.request | trim
  request_hash: request | sha256

  open: {each: task, in: board, where: not task.held}
  chosen: {each: task, in: open, where: not inputs.tasks or task.id in inputs.tasks}
  # A task that is asked for may be finished already, as when a run is planned again.
  can_be_asked_for: {each: task, in: board, where: "not task.held or task.status in ['done', 'leftover']", select: task.id}
  unknown_or_held: inputs.tasks | reject('in', can_be_asked_for)
  finished: {each: result, in: steps.work.items, where: result.status == 'ok'}

# Workers come only from the board's profiles, with the rights that project.md gives their role.
models: "{{ data.ack.models }}"
workers: "{{ data.ack.workers }}"
workspace: "{{ inputs.workspace }}"
secrets: "{{ vars.secrets }}"
setup:
  run: {from: none if in_place else project.setup}

plan:
  fingerprint_only: true
  require:
    - assert: data.ack.orchestrated
      message: >-
        This board has no `project.orchestration`, so it is for manual use only and no worker is started from it.
    - assert: project.whitebox != '' and project.blackbox != ''
      message: >-
        A task is done only when its white-box and black-box commands pass, and no command is guessed.
        Still to be set in docs/ack/project.md: {{ project.unset | join(', ') }}.
    - assert: inputs.workspace in data.ack.allowed_worktrees
      message: The board's `allowedWorktrees` does not allow `{{ inputs.workspace }}`.
    - assert: request != '' or open | any
      message: >-
        The board has no task to dispatch.
        {% for task in board if task.status != 'done' %}{{ task.id }}: {{ task.held }}. {% endfor -%}
        Add one with `status: open`, or give a request with -i request="…".
    - assert: unknown_or_held == [] and (not inputs.tasks or request != '' or chosen | any)
      message: >-
        Not all of {{ inputs.tasks | join(', ') }} can be dispatched. These can:
        {{ open | join(', ', attribute='id') }}.
  notes:
    - title: Knowledge that is given
      text: |
        {% for task in chosen -%}
        {% for entry in task.knowledge -%}
        - {{ task.id }} gets {{ entry.ref }}: {{ entry.trigger }} {{ entry.reason }}
        {% endfor %}{% endfor %}
    - title: Open tasks, which run once you have confirmed the new ones
      text: |
        {% for task in chosen if request -%}
        - {{ task.id }} {{ task.title }}
        {% endfor %}
    - title: Not dispatched
      text: |
        {% for task in board if task.held and task.status not in ['done', 'cancelled'] -%}
        - {{ task.id }} {{ task.title }}: {{ task.held }}
        {% endfor %}
    - title: Git
      text: >-
        {% if in_place %}Nothing is committed or pushed, and no worktree is made.
        {%- else %}A worktree and a branch are made, with one commit for each task that is done. The branch is
        {{ 'pushed' if 'push' in run.grants else 'not pushed' }}. The board is written in your checkout.{% endif %}

x-parts:
  tasks_file: &tasks_file {file: docs/ack/tasks.yaml, format: ack, to: checkout}
  reread: &reread {source: docs/ack, format: ack, from: checkout}
  # In place nothing is undone, so nothing may go on before a person has looked.
  violation: &violation
    id: violation
    name: A worker changed what it may not
    when: in_place and steps.attempt.violations | any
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
    check: {from: project.whitebox}
    env: &service {BASE_URL: "{{ project.base_url }}"}
    secrets: &secrets "{{ vars.secrets }}"
    covers: []
    on_failure: continue

  # The request is planned against the board as the run found it, which a later `--replan` does not change.
  - {id: found, read: *reread}

  - id: request
    name: Turn the request into tasks
    # A request whose tasks have been confirmed is not planned again, unless they were all cancelled.
    let:
      earlier_tasks: {each: task, in: board, where: task.request_hash == request_hash and task.status != 'cancelled'}
      drafted: steps.draft.outputs.tasks
      drafted_ids: drafted | map(attribute='id')
      documents: drafted | map(attribute='productDoc')
      proposed: {each: task, in: steps.proposed.outputs.tasks, where: task.id in drafted_ids}
    when: request != '' and earlier_tasks == []
    commit: "{% if not in_place %}Describe: {{ (request | lines | first)[:60] }}{% endif %}"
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
              assert: drafted | any and documents | reject('matches', [project.product_docs]) == []
              message: Give at least one task, each with its `productDoc` under {{ project.product_docs }}/.
            - id: documents
              for_each:
                items: documents | unique
                steps: [{id: written, read: {source: "{{ item }}", format: text}}]
            - id: fresh_ids
              let:
                taken: steps.found.outputs.tasks | map(attribute='id')
                fresh: {each: id, in: drafted_ids | unique, where: "id is search('^[A-Za-z][A-Za-z0-9_.-]*$') and id not in taken"}
              assert: fresh | length == drafted | length
              message: Each task needs an id of its own, such as T-7, that is not on the board yet.
        - *violation
        - id: receipts
          write:
            <<: *tasks_file
            append:
              receipts: {attemptId: "{{ run.id }}/request/{{ round.number }}", coordinator: "{{ steps.draft.receipts }}"}
        - *verdict
        - id: propose
          write: {<<: *tasks_file, append: {tasks: "{{ drafted }}"}}
        - {id: proposed, read: *reread}
        - id: sound
          assert: proposed | selectattr('flaw') == []
          message: "{% for task in steps.proposed.outputs.tasks if task.flaw %}{{ task.id }}: {{ task.flaw }}. {% endfor %}"
        - id: confirm
          name: Confirm the tasks
          gate: hard
          covers: []
          who: whoever made the request
          reason: |
            {{ steps.draft.summary }}
            {% for task in proposed %}
            {{ task.id }} {{ task.title }} ({{ task.product_doc }})
            {% for signal in task.acceptance %}  - {{ signal }}
            {% endfor %}{% for entry in task.knowledge %}  Knowledge {{ entry.ref }}: {{ entry.trigger }} {{ entry.reason }}
            {% endfor %}{% endfor %}
            They are on the board as `proposed`. Edit them there and approve, or reject with a note to have them redone.
        - id: open
          write:
            <<: *tasks_file
            append:
              confirmed: "{{ drafted_ids }}"
              requestHash: "{{ request_hash }}"
        - {id: confirmed, read: *reread}

  - id: work
    name: Work through the tasks
    # The tasks share one workspace, so none may start on top of another that is half done.
    parks: run
    let:
      # The open tasks as they were reviewed in the plan, and the new ones as they were confirmed. After `--replan`, the
      # plan has those too.
      reviewed: {each: task, in: chosen, where: task.request_hash != request_hash}
      confirmed:
        each: task
        in: board if steps.request.status == 'skipped' else steps.confirmed.outputs.tasks
        where: task.request_hash == request_hash and not task.held
    for_each:
      items: reviewed + (confirmed if request else [])
      as: task
      let:
        is_leftover: steps.rounds.status == 'failed'
      key: task.id
      needs: task.needs
      concurrency: 1
      partial: true
      steps:
        - {id: now, read: *reread}
        - id: unchanged
          name: The task is still as it was reviewed
          assert: task.version in steps.now.outputs.tasks | map(attribute='version')
          message: "{{ task.id }} or its knowledge was edited after it was reviewed, so it is left for the next plan."
        - id: pin
          write:
            <<: *tasks_file
            select: "{{ task.id }}"
            set: {knowledgeRefs: "{{ task.knowledge | map(attribute='ref') }}"}

        - id: rounds
          commit: "{% if not in_place %}{{ task.id }}: {{ task.title }}\n\n{{ steps.develop.summary }}{% endif %}"
          on_failure: "{{ 'continue' if in_place else 'revert' }}"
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
                    check: {from: project.whitebox}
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
                    message: "Test did not pass the task: {{ steps.retest.summary }}"
                  - id: blackbox
                    check: {from: project.blackbox}
                    env: {<<: *service, ACK_TASKS: "{{ task.id }}"}
                    secrets: *secrets
                    covers: []
                  - id: verifiers
                    for_each:
                      items: task.knowledge | map(attribute='verification') | select | unique
                      let:
                        registered_verifier: data.ack.registry[item]
                      steps: [{id: verify, check: {from: registered_verifier}, covers: []}]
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
                  <<: *tasks_file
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
            <<: *tasks_file
            select: "{{ task.id }}"
            set:
              status: "{{ 'leftover' if is_leftover else 'done' }}"
              branch: "{{ none if is_leftover else run.branch }}"
              rescueRef: "{{ steps.rounds.rescue }}"
        - id: left_edits
          name: "{{ task.id }} is leftover, and left edits behind"
          when: in_place and steps.rounds.rescue != ''
          gate: hard
          on_failure: stop
          covers: []
          who: the owner of this checkout
          reason: >-
            Three rounds failed, and these files still hold their edits: {{ steps.rounds.changed_files | join(', ') }}.
            They are saved as {{ steps.rounds.rescue }}, and the folder as it was before is {{ steps.rounds.base }}.
            Keep or undo them, then approve to go on with the other tasks. Rejecting ends the run.
        - id: done
          assert: not is_leftover
          message: "leftover: {{ steps.rounds.summary }}"

  - id: whole
    name: Check the finished tasks together
    when: finished | any
    steps:
      - id: whitebox
        check: {from: project.whitebox}
        env: *service
        secrets: *secrets
        covers: &code ["**", "!docs/ack"]
      - id: blackbox
        check: {from: project.blackbox}
        env:
          <<: *service
          ACK_TASKS: "{{ finished | join(' ', attribute='key') }}"
        secrets: *secrets
        covers: *code

  - id: share
    when: not in_place and 'push' in run.grants and steps.whole.status == 'ok'
    publish: {push: {}}

  # A candidate becomes knowledge only if Test saw it hold, its registered verifier passes and a person agrees.
  - id: learn
    name: Promote verified knowledge
    when: data.ack.registry | any
    for_each:
      items: finished
      as: done
      key: done.key
      steps:
        - id: candidates
          let:
            held_up: {each: check, in: done.steps.retest.outputs.knowledgeChecks, where: check.result == 'holds', select: check.ref}
            verifiable:
              each: candidate
              in: done.steps.develop.outputs.knowledgeCandidates
              where: candidate.verification in data.ack.registry and candidate.name in held_up
          for_each:
            items: verifiable
            as: candidate
            let:
              registered_verifier: data.ack.registry[candidate.verification]
            steps:
              - id: promote
                on_failure: continue
                steps:
                  - id: verify
                    check: {from: registered_verifier}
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
  done: finished | map(attribute='key')
  leftover: steps.work.items | selectattr('steps.rounds.status', 'eq', 'failed') | map(attribute='key')
