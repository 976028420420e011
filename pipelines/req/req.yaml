version: 1
name: req
description: From a requirement to verified staging, stopping only at hard gates.

inputs:
  id: {type: int, description: The requirement's number}
  requirement: {type: string, default: "", description: The requirement as text}
  file: {type: path, default: "", description: The requirement as a file}
  step_by_step: {type: bool, default: false, description: Also stop after each stage}
  language: {type: choice, options: [en, zh], default: en, description: The language of stops and documents}

# Set these in .runner/req.yaml, which extends this file. A command is shell text or an argv list.
vars:
  ci: null          # Must pass between dev and review, and after every later change.
  integration: ""   # The integration tests. Left blank, it is `ci`.
  test: ""          # The acceptance tests. Left blank, it is `ci`.
  commands: []      # More commands that workers may run, exact or ending in `*`.
  secrets: []       # The environment variables that `ci`, `integration` and `test` need.
  docs: docs/req    # Each requirement's documents go in a folder of its number.
  rounds: 3         # How often a stage tries before it asks a person.

  # As the project's AGENTS.md lays it down. Commands see $REQ_ID; `deploy` also $REQ_COMMIT and $REQ_SCOPE.
  staging:
    branch: ""      # A branch of the remote to merge into first, if the convention has one.
    deploy: ""
    smoke: {pages: "", api: "", flow: "", logs: ""}
    secrets: []
  production:
    release: ""
    secrets: []

  # Optional. Commands see $REQ_ID.
  tracker:
    get: ""         # Prints {"delivery_stage": …, "description": …}.
    tasks: ""       # Prints {"tasks": [{"title": …, "linkRole": …}]}.
    note: ""        # Adds its standard input to the requirement's notes.
    next: ""        # Advances the requirement by one stage, to $REQ_STAGE.
    secrets: []

  stages: {analysis: 0, design: 1, dev: 2, review: 3, integration: 4, testing: 5, staging: 6, released: 7}

data:
  requirement:
    source: "{{ inputs.file or vars.docs ~ '/' ~ inputs.id ~ '/requirement.md' }}"
    format: text
    optional: true
  conventions: {source: AGENTS.md, format: text, optional: true}
  checkpoint: {source: &checkpoint ".ai-proj/req-{{ inputs.id }}.state.json", format: req, optional: true}

let:
  # Every stage and part sees these names.
  req_id: inputs.id
  folder: vars.docs ~ '/' ~ inputs.id
  # The files that checks are about: all but the documents and the checkpoint.
  code: "['**', '!' ~ vars.docs, '!.ai-proj']"
  stage_names: vars.stages | list
  has_a_file: (data.requirement or '') | trim != ''

  integration_command: vars.integration or vars.ci
  acceptance_command: vars.test or vars.ci
  smoke_commands: vars.staging.smoke | items | map('last')
  has_staging_commands: "([vars.staging.deploy] + smoke_commands) | all"

  in_chinese: inputs.language == 'zh'
  document_language: "'Chinese' if in_chinese else 'English'"
  requester: "'用户' if in_chinese else 'the requester'"

language: "{{ inputs.language }}"
secrets: "{{ vars.secrets + vars.staging.secrets + vars.production.secrets + vars.tracker.secrets }}"

workers:
  author:
    tier: deep
    access: write
    paths: ["{{ folder }}/**"]
  coder:
    tier: standard
    escalate: true
    access: write
    commands: &commands "{{ ([vars.ci, integration_command, acceptance_command] | runnable) + vars.commands }}"
    protect: ["{{ vars.docs }}/**", AGENTS.md, .ai-proj/**]
  reviewer:
    tier: deep
    access: read
    commands: *commands

plan:
  require:
    - assert: inputs.requirement | trim != '' or has_a_file or vars.tracker.get != ''
      message: There is no requirement. Give -i requirement="…" or -i file=PATH, or set vars.tracker.
    - assert: not inputs.file or (not inputs.requirement and has_a_file)
      message: "{{ inputs.file }} must hold the requirement, and -i requirement must then be left out."
    - assert: data.checkpoint is none or data.checkpoint.req_id == inputs.id
      message: .ai-proj/req-{{ inputs.id }}.state.json is the checkpoint of another requirement. Rename or mend it.
    - assert: vars.tracker.get != '' or vars.tracker.next == ''
      message: Set vars.tracker.get too, so that the tracker is looked at before it is advanced.
    - assert: vars.production.release != '' or 'production' not in run.grants
      message: The grant `production` needs a command in vars.production.release.
  notes:
    - title: In short
      text: |-
        It stops for the approach and the PRD, and otherwise only for a change of scope, a bypass, or something missing.
        CI: {{ vars.ci }}
        {% if not data.conventions -%}
        Staging: the run will stop before it, since the project has no AGENTS.md.
        {% elif not has_staging_commands -%}
        Staging: the run will stop before it, since vars.staging lacks `deploy` or one of the four smoke commands.
        {% else -%}
        Deploy: {{ vars.staging.deploy }}{{ '' if 'staging' in run.grants else ' (the run will wait for --allow staging)' }}
        Smoke test: {{ smoke_commands | join('; ') }}
        {% endif -%}
        Release: {{ vars.production.release ~ ', once a person approves' if 'production' in run.grants else 'none' }}
    - title: Picking up
      text: >-
        {% if data.checkpoint -%}
        The checkpoint of {{ data.checkpoint.updated_at }} is at `{{ data.checkpoint.stage }}`.
        {{- ' The tracker wins if it disagrees.' if vars.tracker.get else '' }}
        Launching accepts the approvals of the stages before that. Their documents are looked for in the base commit, so
        give --base the branch that holds the work. This plan's checks run again, and what fails is redone. No command
        of the checkpoint is run.
        {%- endif %}

phases:
  - id: start
    name: Find where the requirement stands
    use: parts/recover.yaml
    with: {text: "{{ inputs.requirement or data.requirement or '' }}"}

  - id: analysis
    name: Agree on the approach and the PRD
    steps:
      - id: analyse
        use: stages/analysis.yaml
        with: &known {found: "{{ steps.start.outputs }}"}
      - &advance
        id: advance
        use: parts/advance.yaml
        with: {<<: *known, finished: "{{ run.phase }}", pause: "{{ inputs.step_by_step }}"}

  - id: design
    name: Write the design
    steps:
      - {id: draw, use: stages/design.yaml, with: *known}
      - *advance

  - id: dev
    name: Implement until CI passes
    steps:
      # A stage that runs out of rounds asks for a bypass. A rejection starts it again, with the person's note.
      - id: pass
        loop:
          max: 3
          steps: [{id: build, use: stages/dev.yaml, with: {<<: *known, refusal: "{{ round.feedback }}"}}]
      - &pull_request
        id: pull_request
        publish:
          pr:
            title: "REQ-{{ inputs.id }}: {{ steps.start.outputs.title }}"
            body: "{{ run.report }}"
      - *advance

  - id: review
    name: Review the code against the PRD
    steps:
      - id: pass
        loop:
          max: 3
          steps:
            - id: examine
              use: stages/review.yaml
              with: &built {<<: *known, dev: "{{ steps.build.outputs }}", refusal: "{{ round.feedback }}"}
      - *advance

  - id: integration
    name: Run the integration tests
    steps:
      - id: pass
        loop: {max: 3, steps: [{id: combine, use: stages/integration.yaml, with: *built}]}
      - *advance

  - id: testing
    name: Hold the acceptance tests against the PRD
    steps:
      - id: pass
        loop: {max: 3, steps: [{id: accept, use: stages/testing.yaml, with: *built}]}
      - *advance

  # The automatic end.
  - id: staging
    name: Deploy to staging and smoke-test it
    when: &unreleased steps.start.outputs.stage != 'released'
    steps:
      - id: stage
        use: stages/staging.yaml
        with:
          <<: *known
          dev: "{{ steps.build.outputs }}"
          integration: "{{ steps.combine.outputs }}"
          testing: "{{ steps.accept.outputs }}"
      - *pull_request

  - id: released
    name: Release to production
    when: *unreleased
    grant: production
    steps:
      - {id: ship, use: stages/released.yaml, with: {commit: "{{ steps.stage.outputs.commit }}"}}
      - {id: advance, use: parts/advance.yaml, with: {<<: *known, finished: staging}}

checkpoint:
  # Until the start has passed, the file is the only record of earlier work, so it stays as it is.
  - id: checkpoint
    when: steps.start.status == 'ok'
    let:
      found_at: steps.start.outputs.stage
      is_released: steps.ship.status == 'ok' or found_at == 'released'
      # The stages before staging that this run stopped in, or that neither it nor an earlier one has finished.
      unfinished:
        each: stage
        in: stage_names[:vars.stages.staging]
        let:
          status: >-
            [steps.analysis, steps.design, steps.dev, steps.review, steps.integration, steps.testing][vars.stages[stage]].status
          was_finished: vars.stages[stage] < vars.stages[found_at]
        where: status != 'ok' and not (status == 'skipped' and was_finished)
    write:
      file: *checkpoint
      to: checkout
      format: req
      set:
        req_id: "{{ inputs.id }}"
        stage: "{{ unfinished | first if unfinished else 'released' if is_released else 'staging' }}"
        updated_at: "{{ run.now }}"
        evidence: "{{ run.evidence }}"
        next_command: "{{ run.next }}"
        blockers: "{{ run.gates }}"

outputs:
  documents: folder
