version: 1
name: flock
description: Work through a backlog of tickets unattended, each with its own worker, worktree and verifier.

inputs:
  source: {type: string, description: "A folder of tickets, or the number or URL of their parent issue"}
  deliver:
    type: choice
    options: [branches, integration, pr, prs]
    default: branches
    description: A branch for each ticket, one integration branch, one pull request, or one for each ticket
  follow: {type: bool, default: false, description: See the pull requests through CI and review}
  tier: {type: string, default: auto, description: "A tier or a model for every ticket. With auto, triage chooses"}
  tiers: {type: map, default: {}, description: "A tier or a model by ticket, such as 03=deep"}

vars:
  # The project's check, as shell text or an argv list. Set it in .runner/flock.yaml, which extends this file.
  check: null
  # More commands that workers may run, exact or ending in `*`.
  commands: []
  # Globs of more files that no ticket may change.
  protect: []
  # Generated files, which are made again instead of being merged: [{paths: [GLOB], run: COMMAND}].
  regenerate: []
  # Globs of files that are tests, although their names and folders do not say so.
  test_paths: []
  # Environment variables that the check needs, such as the token of a private registry.
  secrets: []
  # With follow=true: the most updates of a pull request, how long CI may take, and how long to wait for a review.
  updates: 5
  wait_for_ci: 2h
  wait_for_reviews: 0s
  # What workers may run besides the check: git's history, type checkers, test runners and package managers.
  tools: [
    git diff *, git log *, git show *, git status *, git grep *, git blame *,
    cargo check *, cargo build *, cargo test *, cargo clippy *, cargo fmt *, cargo add *, cargo fetch *,
    go build *, go vet *, go test *, go get *, go mod *, gofmt *,
    npm ci *, npm install *, npm test *, npm run typecheck *, npm run lint *, npm run build *,
    pnpm install *, pnpm add *, pnpm test *, pnpm typecheck *, pnpm lint *, pnpm exec tsc *,
    yarn install *, yarn add *, yarn test *, yarn typecheck *, yarn tsc *, bun install *, bun add *, bun test *,
    tsc *, npx tsc *, npx vitest *, npx jest *, node --test *,
    uv sync *, uv add *, uv run pytest *, uv run mypy *, poetry install *, poetry add *, pip install *,
    pytest *, mypy *, pyright *, python -m pytest *, python3 -m pytest *, python3 -m unittest *,
    bundle install *, bundle exec rspec *, dotnet restore *, dotnet build *, dotnet test *,
  ]

data:
  backlog: {source: "{{ inputs.source }}", format: tickets}

let:
  tickets: data.backlog.tickets
  # The work of earlier runs that still fits its ticket's text, by what became of it.
  merged: {each: t, in: tickets, where: "t.key in remembered and earlier[t.key].state == 'merged'", select: t.key}
  verified: {each: t, in: tickets, where: "t.key in remembered and earlier[t.key].state == 'verified'", select: t.key}
  remembered: {each: t, in: tickets, where: "t.key in earlier and earlier[t.key].version == t.version", select: t.key}

  to_build: {each: t, in: tickets, where: t.ready and t.key not in merged}
  # A closed ticket whose branch is not merged yet is carried along, so that its dependants have its work.
  to_carry: {each: t, in: tickets, where: t.built and t.key in verified}
  to_ask_about: {each: t, in: tickets, where: t.state != 'done' and t.held | bool}

  delivers_branches: inputs.deliver in ['branches', 'prs']
  opens_one_for_each_ticket: inputs.deliver == 'prs'
  follows: inputs.follow
  opens_pull_requests: inputs.deliver in ['pr', 'prs']
  check_command: vars.check if vars.check is string else vars.check | join(' ')
  generators: {each: rule, in: vars.regenerate, select: rule.run}
  allowed_commands: (vars.check | runnable) + (generators | runnable) + vars.commands + vars.tools
  protected_files: "['.scratch'] + vars.protect"

  unknown_tickets: {each: key, in: inputs.tiers, where: "key not in tickets | map(attribute='key')"}
  asked_tiers: inputs.tiers | items | map('last') | list + ([] if inputs.tier == 'auto' else [inputs.tier])

memory: "flock {{ data.backlog.id }}"
secrets: "{{ vars.secrets }}"
concurrency: 16
budget: {time: 12h}

workers:
  triager: {tier: standard, access: read}
  implementer: {effort: high, access: write, commands: "{{ allowed_commands }}", protect: "{{ protected_files }}"}
  verifier: {tier: deep, effort: high, access: read, commands: "{{ allowed_commands }}"}
  merger: {tier: deep, effort: high, access: write, commands: "{{ allowed_commands }}", protect: "{{ protected_files }}"}

plan:
  require:
    - assert: not data.backlog.decisions
      message: >-
        {{ inputs.source }} is a map of decisions, which people make. Name the spec whose build tickets came of it.
    - assert: data.backlog.decisions or tickets | selectattr('ready') | any or (to_carry | any and not delivers_branches)
      message: |-
        No ticket of {{ inputs.source }} can run.
        {%- for ticket in tickets if ticket.held %}
        {{ ticket.key }}: {{ ticket.held }}
        {%- else %} They are all done.{% endfor %}
    - assert: not opens_pull_requests or ('push' in run.grants and 'pr' in run.grants)
      message: deliver={{ inputs.deliver }} pushes a branch and opens a pull request. Grant both with --allow push,pr.
    - assert: not inputs.follow or (opens_pull_requests and 'comment' in run.grants)
      message: follow=true needs deliver=pr or deliver=prs, and --allow push,pr,comment.
    - assert: unknown_tickets == []
      message: >-
        The input tiers names a ticket that is not in the backlog. The tickets are
        {{ tickets | join(', ', attribute='key') }}.
    - assert: asked_tiers | reject('in', models) | list == []
      message: >-
        The inputs tier and tiers take {{ models | join(', ') }}, but were given {{ inputs.tier }} and {{ inputs.tiers }}.
  notes:
    - title: Held tickets
      text: |
        {% for ticket in tickets if ticket.held -%}
        {{ ticket.key }} {{ ticket.title }}: {{ ticket.held }}
        {% endfor %}
    - title: Order of the tickets
      text: |
        {% for ticket in tickets | selectattr('ready') | sort(attribute='depth') -%}
        {{ ticket.key }} {{ ticket.title }} (
        {%- if ticket.needs %}after {{ ticket.needs | join(', ') }}; {% endif -%}
        tier {{ inputs.tiers[ticket.key] | default(inputs.tier) }})
        {% endfor %}
    - title: From earlier runs
      text: |
        {% for ticket in tickets if ticket.key in earlier -%}
        {% set work = earlier[ticket.key] -%}
        {% if ticket.key in merged -%}
        {{ ticket.key }} is skipped: {{ work.branch }} is merged
        {% elif ticket.key in verified and (ticket.ready or ticket.built) -%}
        {{ ticket.key }} is skipped: {{ work.branch }} is verified, and is only checked again on this base
        {% elif ticket.ready and work.state != 'merged' -%}
        {{ ticket.key }} is taken over from {{ work.branch }}:
        {{- ' it is unfinished' if ticket.key in remembered else ' the ticket has changed' }}
        {% endif -%}
        {% endfor %}

# How conflicts are resolved, between a ticket's blockers and when the tickets are put together.
x-merge: &merge
  regenerate: "{{ vars.regenerate }}"
  resolve:
    worker: merger
    prompt_file: prompts/resolve.md
    review: {worker: verifier, prompt_file: prompts/verify-merge.md}
  check: {from: vars.check}
  secrets: "{{ vars.secrets }}"

phases:
  # Soft gates stop nothing, and lead the report.
  - id: held
    name: List the tickets that need a person
    for_each:
      items: to_ask_about
      as: ticket
      key: ticket.key
      steps:
        - id: decide
          name: "{{ ticket.title }}"
          gate: soft
          reason: >-
            Ticket {{ ticket.key }} is held: {{ ticket.held }}. Change the ticket ({{ ticket.path }}), see it with
            `runner tickets {{ data.backlog.id }}` and launch again. Signing off only takes it off this list.
          who: the ticket's author

  - id: preflight
    name: Make sure that the check passes in a fresh worktree, before any agent is paid
    check: {from: vars.check}
    secrets: "{{ vars.secrets }}"

  - id: triage
    name: Size the tickets
    for_each:
      items: to_build + to_carry
      as: ticket
      key: ticket.key
      let:
        verified_earlier: ticket.key in verified
      partial: true
      steps:
        # If this fails, the ticket gets the strongest tier.
        - id: size
          when: not verified_earlier
          worker: triager
          prompt_file: prompts/triage.md
          outputs: {ready: bool, tier: fast|standard|deep, files: [string], needs_tests: bool}
          on_failure: continue

  - id: build
    name: Implement and verify each ticket
    let:
      in_this_run: "(to_build + to_carry) | map(attribute='key') | list"
    for_each:
      items: steps.triage.items
      # A ticket does not wait for the others to be sized.
      overlap: true
      as: triaged
      let:
        ticket: triaged.item
        sizing: triaged.steps.size
        verified_earlier: sizing.status == 'skipped'
        has_an_open_question: sizing.outputs.ready == false
      key: ticket.key
      needs: (ticket.needs + ticket.blocked_by) | unique | select('in', in_this_run)
      conflicts: sizing.outputs.files
      worktree: true
      take_over: ticket.version
      merge: *merge
      partial: true
      steps:
        - id: undecided
          name: "{{ ticket.title }}"
          when: has_an_open_question
          gate: hard
          reason: "{{ sizing.summary }}"
          who: the ticket's author
          needs_note: true
          covers: []

        - id: attempt
          let:
            commit_message: (steps.implement.outputs.commit_message or '') | trim
          commit: |-
            {% if commit_message -%}
            {{ commit_message }}

            Ticket: {{ ticket.key if data.backlog.local else ticket.path }}
            {%- endif %}
          loop:
            max: 2
            steps:
              # Work that was verified earlier gets an agent only if the check now fails.
              - id: implement
                let:
                  needs_work: not verified_earlier or round.number > 1
                when: needs_work
                worker: implementer
                tier:
                  - {when: ticket.key in inputs.tiers, tier: "{{ inputs.tiers[ticket.key] }}", reason: set for this ticket}
                  - {when: inputs.tier != 'auto', tier: "{{ inputs.tier }}", reason: set for all tickets}
                  - {when: sizing.outputs.tier is not none, tier: "{{ sizing.outputs.tier }}", reason: "triage: {{ sizing.summary }}"}
                  - {tier: deep, reason: "not sized, and the stronger tier is taken when in doubt"}
                prompt_file: prompts/implement.md
                outputs: {commit_message: string}

              # What git ignores is not delivered, so the check must not find it either.
              - id: test
                let:
                  signed_off_earlier: verified_earlier and earlier[ticket.key].unsigned is undefined
                check: {from: vars.check}
                secrets: "{{ vars.secrets }}"
                fresh: true
                proof: >-
                  {{ 'required' if sizing.outputs.needs_tests == true
                     else 'optional' if sizing.outputs.needs_tests == false or signed_off_earlier
                     else 'expected' }}
                test_paths: "{{ vars.test_paths }}"
                criteria: "{{ ticket.criteria }}"

              - id: judge
                let:
                  an_agent_worked: steps.implement.status != 'skipped'
                when: an_agent_worked
                steps:
                  # The commit is made after the loop, when a refusal could no longer go back to the implementer.
                  - id: hooks
                    run_file: scripts/commit-message.sh
                    env: {BASE: "{{ steps.build.base }}"}
                    stdin: "{{ commit_message }}\n"

                  - id: verify
                    worker: verifier
                    prompt_file: prompts/verify.md
                    diff_from: "{{ steps.build.base }}"
                    outputs: {unmet_criteria: [string], stray_files: [string]}

                  - id: verdict
                    name: Every criterion is met, and every file belongs
                    assert: steps.verify.outputs.unmet_criteria == [] and steps.verify.outputs.stray_files == []
                    message: |-
                      {{ steps.verify.summary }}
                      {%- for criterion in steps.verify.outputs.unmet_criteria %}
                      Not met: {{ criterion }}
                      {%- endfor %}
                      {%- for file in steps.verify.outputs.stray_files %}
                      Does not belong: {{ file }}
                      {%- endfor %}

  - id: land
    name: Cherry-pick the tickets and check the whole
    when: not delivers_branches
    integrate:
      <<: *merge
      from: build

  - id: share
    name: Push the tickets together
    let:
      a_ticket_landed: not delivers_branches and steps.land.commit != steps.land.base
      landed: {each: result, in: steps.land.items, where: result.status == 'ok', select: result.key}
      left_out: {each: t, in: tickets, where: t.state != 'done' and t.key not in landed}
    when: a_ticket_landed
    steps:
      - id: push
        when: inputs.deliver == 'integration'
        publish: {push: {}}
      - id: pull_request
        when: inputs.deliver == 'pr'
        publish:
          pr:
            title: "{{ data.backlog.title }}"
            body: |
              Spec: {{ (data.backlog.spec_file or 'none') | markdown if data.backlog.local else data.backlog.id }}
              {% for work in run.work if work.landed %}
              ### {% if work.key %}{{ '' if data.backlog.local else '#' }}{{ work.key | markdown }}: {% endif %}{{ work.title | markdown }}

              {{ work.markdown }}
              {%- endfor %}
              {%- for ticket in left_out %}
              {%- if loop.first %}
              ### Not in this pull request
              {% endif %}
              - {{ (ticket.key ~ ': ' ~ ticket.title ~ (' (' ~ ticket.held ~ ')' if ticket.held else '')) | markdown }}
              {%- endfor %}

  - id: propose
    name: Open a pull request for each ticket, stacked on its blockers
    let:
      passed: {each: result, in: steps.build.items, where: result.status == 'ok'}
    when: opens_one_for_each_ticket
    for_each:
      items: passed
      as: done
      let:
        ticket: done.item.item
        blockers: {each: other, in: passed, where: other.key in ticket.needs + ticket.blocked_by}
        # A ticket with several blockers starts from a merge of them, and its pull request targets the last.
        parents: {each: other, in: blockers, where: other.commit == done.base}
      key: done.key
      needs: blockers | map(attribute='key')
      concurrency: 1
      partial: true
      steps:
        - id: ticket_pull_request
          publish:
            pr:
              branch: "{{ done.branch }}"
              base: "{{ (blockers + parents)[-1].branch if blockers | any else '' }}"
              title: "{{ ticket.title }}"
              body: |
                Ticket: {{ ticket.path | markdown if data.backlog.local else ticket.path }}
                {%- if blockers | any %}, which builds on {{ blockers | join(', ', attribute='key') | markdown }}{% endif %}
                {% for work in run.work if work.branch == done.branch %}
                {{ work.markdown }}
                {%- endfor %}

  - id: settle
    name: Push and close the tickets that were delivered
    let:
      may_push_or_close: "'close' in run.grants or 'push' in run.grants and inputs.deliver == 'branches'"
      delivered: {each: result, in: steps.build.items if delivers_branches else steps.land.items, where: result.status == 'ok' and result.key not in unproposed}
      unproposed: {each: result, in: steps.propose.items, where: result.status != 'ok', select: result.key}
    when: may_push_or_close
    for_each:
      items: delivered
      as: done
      key: done.key
      concurrency: 1
      steps:
        - id: push
          when: inputs.deliver == 'branches'
          publish: {push: {branch: "{{ done.branch }}"}}
        - id: close
          publish:
            close:
              data: backlog
              id: "{{ done.key }}"
              body: >-
                Built and verified in {{ done.commit }}, on
                {{ steps.pull_request.url or (done.branch if delivers_branches else run.branch) }}.

  - id: tell
    name: Add the report to the spec
    when: data.backlog.spec_file is not none
    publish: {comment: {data: backlog, body: "{{ run.report }}"}}

  - id: follow
    name: See the pull requests through CI and review
    let:
      opened: {each: result, in: steps.propose.items, where: result.status == 'ok', select: result.steps.ticket_pull_request.url}
    when: follows
    for_each:
      items: opened + ([steps.pull_request.url] if steps.pull_request.status == 'ok' else [])
      as: url
      key: "'pr-' ~ url | split('/') | last"
      concurrency: 100
      partial: true
      steps:
        - id: shepherd
          use: ../shepherd/parts/follow.yaml
          with: {pr: "{{ url }}", coder: implementer, reviewer: verifier}

checkpoint:
  - id: report
    let:
      is_inside_the_project: data.backlog.local and data.backlog.id is not search('^(/|[.][.])')
    when: is_inside_the_project and data.backlog.tool is undefined
    write: {file: "{{ data.backlog.id }}/flock-report.md", to: checkout, text: "{{ run.report }}"}
