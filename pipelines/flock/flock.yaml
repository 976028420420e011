version: 1
name: flock
description: Work through a backlog of tickets unattended, each with its own worker, worktree and verifier.

inputs:
  source: {type: string, description: "A folder of tickets, or the number or URL of their parent issue"}
  deliver:
    type: choice
    options: [branches, integration, pr]
    default: branches
    description: A branch for each ticket, one integration branch, or one pull request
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

memory: "flock {{ data.backlog.id }}"
secrets: "{{ vars.secrets }}"
concurrency: 16
budget: {time: 12h}

x-commands: &commands >-
  {{ (vars.check | runnable) + (vars.regenerate | map(attribute='run') | list | runnable) + vars.tools + vars.commands }}

workers:
  triager: {tier: standard, access: read}
  implementer:
    effort: high
    access: write
    commands: *commands
    protect: &protect "{{ ['.scratch'] + vars.protect }}"
  verifier: {tier: deep, effort: high, access: read, commands: *commands}
  merger: {tier: deep, effort: high, access: write, commands: *commands, protect: *protect}

plan:
  require:
    - assert: not data.backlog.decisions
      message: >-
        {{ inputs.source }} is a map of decisions, which people make. Name the spec whose build tickets came of it.
    - assert: >-
        data.backlog.decisions or data.backlog.tickets | selectattr('ready') | list | length > 0
        or inputs.deliver != 'branches' and data.backlog.tickets | selectattr('built') | selectattr('version', 'in',
          earlier | items | map('last') | selectattr('state', 'eq', 'verified') | map(attribute='version') | list) | list != []
      message: |-
        No ticket of {{ inputs.source }} can run.
        {%- for ticket in data.backlog.tickets if ticket.held %}
        {{ ticket.key }}: {{ ticket.held }}
        {%- else %} They are all done.{% endfor %}
    - assert: inputs.deliver != 'pr' or ('push' in run.grants and 'pr' in run.grants)
      message: deliver=pr pushes a branch and opens a pull request. Grant both with --allow push,pr.
    - assert: inputs.tiers | reject('in', data.backlog.tickets | map(attribute='key') | list) | list == []
      message: >-
        The input tiers names a ticket that is not in the backlog. The tickets are
        {{ data.backlog.tickets | map(attribute='key') | join(', ') }}.
    - assert: ([inputs.tier] | reject('eq', 'auto') | list + inputs.tiers | items | map('last') | list) | reject('in', models) | list == []
      message: >-
        The inputs tier and tiers take {{ models | join(', ') }}, but were given {{ inputs.tier }} and {{ inputs.tiers }}.
  notes:
    - title: Held tickets
      text: |
        {% for ticket in data.backlog.tickets if ticket.held -%}
        {{ ticket.key }} {{ ticket.title }}: {{ ticket.held }}
        {% endfor %}
    - title: Order of the tickets
      text: |
        {% for ticket in data.backlog.tickets | selectattr('ready') | sort(attribute='depth') -%}
        {{ ticket.key }} {{ ticket.title }} (
        {%- if ticket.needs %}after {{ ticket.needs | join(', ') }}; {% endif -%}
        tier {{ inputs.tiers[ticket.key] | default(inputs.tier) }})
        {% endfor %}
    - title: From earlier runs
      text: |
        {% for ticket in data.backlog.tickets if ticket.key in earlier -%}
        {% set work = earlier[ticket.key] -%}
        {% set same = work.version == ticket.version -%}
        {% if same and work.state == 'merged' -%}
        {{ ticket.key }} is skipped: {{ work.branch }} is merged
        {% elif same and work.state == 'verified' and (ticket.ready or ticket.built) -%}
        {{ ticket.key }} is skipped: {{ work.branch }} is verified, and is only checked again on this base
        {% elif ticket.ready and work.state != 'merged' -%}
        {{ ticket.key }} is taken over from {{ work.branch }}: {{ 'it is unfinished' if same else 'the ticket has changed' }}
        {% endif -%}
        {% endfor %}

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
      items: data.backlog.tickets | selectattr('held') | rejectattr('state', 'eq', 'done') | list
      as: ticket
      key: ticket.key
      steps:
        - id: decide
          name: "{{ ticket.title }}"
          gate: soft
          reason: >-
            Ticket {{ ticket.key }} is held: {{ ticket.held }}. Settle that ({{ ticket.path }}), see it with
            `runner tickets {{ data.backlog.id }}` and launch again. Signing off only takes it off this list.
          who: the ticket's author

  - id: preflight
    name: Prove the check in a fresh worktree, before any agent is paid
    check: {from: vars.check}
    secrets: "{{ vars.secrets }}"

  - id: triage
    name: Size the tickets
    for_each:
      # The ready tickets whose work is not merged yet, and the closed ones whose branch still waits to be.
      items: >-
        data.backlog.tickets | selectattr('ready') | rejectattr('version', 'in',
          earlier | items | map('last') | selectattr('state', 'eq', 'merged') | map(attribute='version') | list) | list
        + data.backlog.tickets | selectattr('built') | selectattr('version', 'in',
          earlier | items | map('last') | selectattr('state', 'eq', 'verified') | map(attribute='version') | list) | list
      as: ticket
      key: ticket.key
      steps:
        # Skipped means that an earlier run verified the ticket. Failed leaves it to the strongest tier.
        - id: size
          when: >-
            ticket.key not in earlier
            or earlier[ticket.key].state != 'verified' or earlier[ticket.key].version != ticket.version
          worker: triager
          prompt_file: prompts/triage.md
          outputs: {ready: bool, tier: fast|standard|deep, files: [string], needs_tests: bool}
          on_failure: continue
      partial: true

  - id: build
    name: Implement and verify each ticket
    for_each:
      items: steps.triage.items
      as: t
      key: t.key
      needs: (t.item.needs + t.item.blocked_by) | unique | select('in', steps.triage.items | map(attribute='key') | list) | list
      conflicts: t.steps.size.outputs.files or []
      worktree: true
      take_over: t.item.version
      merge: *merge
      partial: true
      steps:
        - id: undecided
          name: "{{ t.item.title }}"
          when: t.steps.size.outputs.ready == false
          gate: hard
          reason: "{{ t.steps.size.summary }}"
          who: the ticket's author
          needs_note: true
          covers: []

        - id: attempt
          commit: |-
            {% if steps.implement.outputs.commit_message -%}
            {{ steps.implement.outputs.commit_message | trim }}

            Ticket: {{ t.key if data.backlog.local else t.item.path }}
            {%- endif %}
          loop:
            max: 2
            steps:
              # Work that was verified before gets an agent only if the check now fails.
              - id: implement
                when: t.steps.size.status != 'skipped' or round.number > 1
                worker: implementer
                tier:
                  - {when: t.key in inputs.tiers, tier: "{{ inputs.tiers[t.key] }}", reason: set for this ticket}
                  - {when: inputs.tier != 'auto', tier: "{{ inputs.tier }}", reason: set for all tickets}
                  - when: t.steps.size.outputs.tier is not none
                    tier: "{{ t.steps.size.outputs.tier }}"
                    reason: "triage: {{ t.steps.size.summary }}"
                  - {tier: deep, reason: "not sized, and the stronger tier is taken when in doubt"}
                prompt_file: prompts/implement.md
                outputs: {commit_message: string}

              # What git ignores is not delivered, so the check must not find it either.
              - id: test
                check: {from: vars.check}
                secrets: "{{ vars.secrets }}"
                fresh: true
                proof: >-
                  {{ 'required' if t.steps.size.outputs.needs_tests == true
                     else 'optional' if t.steps.size.outputs.needs_tests == false
                     else 'optional' if t.steps.size.status == 'skipped' and earlier[t.key].unsigned is undefined
                     else 'expected' }}
                test_paths: "{{ vars.test_paths }}"
                criteria: "{{ t.item.criteria }}"

              - id: judge
                when: steps.implement.status != 'skipped'
                steps:
                  # The commit is made after the loop, when a refusal could no longer go back to the implementer.
                  - id: hooks
                    run: |
                      file=$(mktemp)
                      trap 'rm -f "$file"' EXIT
                      cat > "$file"
                      grep -q . "$file" || { echo "The commit message is empty."; exit 1; }
                      git hook run --ignore-missing commit-msg -- "$file"
                      test -x "$(git rev-parse --git-path hooks/pre-commit)" || exit 0
                      git reset --quiet --soft "$BASE"
                      git hook run pre-commit
                    env: {BASE: "{{ steps.build.base }}"}
                    stdin: "{{ steps.implement.outputs.commit_message | trim }}\n"

                  - id: verify
                    worker: verifier
                    prompt_file: prompts/verify.md
                    diff_from: "{{ steps.build.base }}"
                    outputs: {unmet_criteria: [string], stray_files: [string]}

                  - id: verdict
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
    when: inputs.deliver != 'branches'
    integrate:
      <<: *merge
      from: build

  - id: share
    when: inputs.deliver != 'branches' and steps.land.commit != steps.land.base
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
              ### {{ (('' if data.backlog.local else '#') ~ (work.key | markdown) ~ ': ') if work.key else '' }}{{ work.title | markdown }}

              {{ work.markdown }}
              {%- endfor %}
              {%- set included = steps.land.items | selectattr('status', 'eq', 'ok') | map(attribute='key') | list %}
              {%- for ticket in data.backlog.tickets if ticket.state != 'done' and ticket.key not in included %}
              {%- if loop.first %}
              ### Not in this pull request
              {% endif %}
              - {{ (ticket.key ~ ': ' ~ ticket.title ~ (' (' ~ ticket.held ~ ')' if ticket.held else '')) | markdown }}
              {%- endfor %}

  - id: settle
    name: Push and close the tickets that were delivered
    when: "'close' in run.grants or 'push' in run.grants and inputs.deliver == 'branches'"
    for_each:
      items: (steps.build.items if inputs.deliver == 'branches' else steps.land.items) | selectattr('status', 'eq', 'ok') | list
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
                {{ steps.pull_request.url or (done.branch if inputs.deliver == 'branches' else run.branch) }}.

  - id: tell
    when: data.backlog.spec_file is not none
    publish: {comment: {data: backlog, body: "{{ run.report }}"}}

checkpoint:
  - id: report
    when: data.backlog.local and data.backlog.tool is undefined and data.backlog.id is not search('^(/|[.][.])')
    write: {file: "{{ data.backlog.id }}/flock-report.md", to: checkout, text: "{{ run.report }}"}
