# From a request to an archived OpenSpec change, as the project's .claude/autopilot.config.yaml describes it.
# Each phase is a file under phases/, and what they share is under parts/. docs/autopilot.md is the manual.
version: 1
name: autopilot
description: Delivers a request through requirements, OpenSpec, tests, code, a red team and review, measuring every gate

inputs:
  request:
    description: What to build, or the path of a PRD
  mode:
    type: choice
    options: [full, lite, minimal]
    default: "{{ data.config.default_mode }}"
    description: lite leaves out phases 2 to 4, and minimal phase 6 as well

vars:
  # What counts as a test, beside the configuration's test_dirs. Whoever writes code may not change these.
  tests:
    ["**/test", "**/tests", "**/__tests__", "**/e2e", "spec", "**/*.test.*", "**/*.spec.*", "**/*_test.*", "**/test_*.py",
     "**/test.py", "**/tests.py", "**/conftest.py", "**/testdata"]
  docs: ["docs", "**/*.md", "!openspec"]
  # More commands that the writing agents may run, beside the suites and the project's usual tools.
  commands: []
  # The environment variables that the suites need.
  secrets: []
  # Whether a critic reports on the risks after phases 3, 4 and 5.
  risk_reports: true

data:
  config: {source: .claude/autopilot.config.yaml, format: autopilot}
  prd:
    source: "{{ inputs.request | trim if inputs.request | trim is search('^([!-~]{1,240}|.{1,80}[.](md|txt))$') else '' }}"
    format: text
    optional: true

let:
  # Every phase and part sees these names.
  is_full: inputs.mode == 'full'
  is_minimal: inputs.mode == 'minimal'

  requirements: data.config.phases.requirements
  implementation: data.config.phases.implementation
  routing: data.config.routing
  confirm: data.config.gates.user_confirmation
  uses_tdd: implementation.tdd_mode
  most_tries: implementation.serial_task.max_retries_per_task + 1
  forbids_skips: data.config.phases.reporting.zero_skip_required
  coverage_target: data.config.phases.reporting.coverage_target
  pyramid: data.config.test_pyramid

  test_files: vars.tests + data.config.rules.test_paths
  off_limits: "['openspec', '.claude'] + data.config.rules.forbidden_paths"
  suite_commands: data.config.suites | join(' && ', attribute='command') | runnable
  # How compilers and linters name a file with an error: `src/a.ts:3` or `src/a.ts(3`.
  file_and_line: >-
    '([\\w./@-]+\\.\\w+)[:(]\\d'

secrets: "{{ data.config.secrets + vars.secrets }}"

setup:
  run: {from: data.config.setup}

# A step that can be tried again, or that depends on the size of the change, picks its tier where it stands.
x-agent: &agent
  fallback: [stand_in]
  timeout: "{{ data.config.background_agent_timeout_minutes }}m"
x-phase-1: &phase_1
  <<: *agent
  tier: [{tier: "{{ routing.phase_1.tier }}", reason: "{{ routing.phase_1.reason }}"}]
  effort: "{{ routing.phase_1.effort }}"
x-writes-specs: &writes_specs
  <<: *agent
  access: write
  commands: ["openspec instructions *", "openspec list *", "openspec show *", "openspec status *", "openspec validate *"]
x-writes-tests: &writes_tests
  <<: *agent
  access: write
  commands: &commands "{{ vars.commands + data.config.commands + suite_commands }}"
  paths: "{{ test_files }}"
  protect: "{{ off_limits }}"

workers:
  analyst: *phase_1
  researcher: {<<: *phase_1, web: "{{ data.config.web_research }}"}
  proposer: {<<: *writes_specs, effort: "{{ routing.phase_2.effort }}"}
  specifier: {<<: *writes_specs, effort: "{{ routing.phase_3.effort }}"}
  test_designer: {<<: *writes_tests, effort: "{{ routing.phase_4.effort }}"}
  planner:
    <<: *agent
    access: write
    tier: &phase_5 [{tier: "{{ routing.phase_5.tier }}", reason: "{{ routing.phase_5.reason }}"}]
    effort: &effort_5 "{{ routing.phase_5.effort }}"
  tester: {<<: *writes_tests, tier: *phase_5, effort: *effort_5}
  implementer:
    access: write
    tier: *phase_5
    effort: *effort_5
    fallback: [stand_in]
    commands: *commands
    paths: "{{ data.config.rules.allowed_paths }}"
    protect: "{{ test_files + off_limits }}"
  attacker:
    <<: *writes_tests
    tier: [{tier: "{{ routing.phase_5_5.tier }}", reason: "{{ routing.phase_5_5.reason }}"}]
  reviewer:
    <<: *agent
    tier: [{tier: "{{ routing.phase_6_5.tier }}", reason: "{{ routing.phase_6_5.reason }}"}]
    effort: "{{ routing.phase_6_5.effort }}"
  reporter: {<<: *agent, effort: "{{ routing.phase_6.effort }}"}
  archivist: {<<: *agent, effort: &effort_7 "{{ routing.phase_7.effort }}"}
  librarian:
    <<: *agent
    access: write
    effort: *effort_7
    paths: "{{ vars.docs }}"
    protect: "{{ vars.tests + ['.claude'] + data.config.rules.forbidden_paths }}"
  stand_in:
    tier: [{tier: "{{ data.config.fallback.tier }}", reason: "{{ data.config.fallback.reason }}"}]

plan:
  require:
    - assert: inputs.request | trim != '' and (data.prd is none or data.prd | trim != '')
      message: The request is empty. Say what to build with -i request=…, or give the path of a PRD.
    - assert: inputs.request is not search('(?i)^\\S+[.](pdf|docx?)$')
      message: "{{ inputs.request }} is not plain text. Save the PRD as Markdown."
    - assert: data.prd is not none or inputs.request is not search('(?i)^[!-~]+[.](md|markdown|txt|rst)$')
      message: "There is no {{ inputs.request }}. The path of a PRD counts from the top of the project."
  notes:
    - title: Models
      text: |
        {% for phase, route in routing | items -%}
        {{ phase | replace('phase_', 'Phase ') | replace('_', '.') }}: {{ route.tier }} ({{ route.reason }})
        {%- if route.effort %}, effort {{ route.effort }}{% endif %}
        {%- for size in ['small', 'large'] if route.attempts[size][0].tier != route.tier -%}
        ; {{ route.attempts[size][0].tier }} if the change is {{ size }}
        {%- endfor %}
        {%- if phase in ['phase_2', 'phase_3', 'phase_4', 'phase_5'] and route.attempts.medium[3].tier != route.tier -%}
        ; retries {{ route.attempts.medium[1:4] | join(', ', attribute='tier') }}
        {%- endif %}
        {% endfor -%}
        Fallback: {{ data.config.fallback.tier }} ({{ data.config.fallback.reason }})
    - title: Suites
      text: |
        {% for suite in data.config.suites -%}
        {{ suite.id }} ({{ suite.kind }}): {{ suite.command }}
        {%- if suite.has_tests %}
          counts: {{ suite.junit or "the agent's claim" }}; coverage: {{ suite.coverage or 'not measured' }}
        {%- endif %}
        {% endfor %}
    - title: Services that must answer at launch
      text: |
        {% for id, service in data.config.services | items %}{{ id }}: {{ service.health_url }}
        {% endfor %}
    - title: Keys that have no effect here
      text: |
        {% for ignored in data.config.ignored %}{{ ignored.key }}: {{ ignored.why }}
        {% endfor %}

x-confirmation: &confirmation
  gate: hard
  reason: >-
    The configuration asks for a confirmation here. The work so far is on {{ run.branch }}, and its documents are
    in {{ steps.phase_1.outputs.change.folder }}.

phases:
  - id: phase_0
    name: Tools, services and a baseline
    use: phases/0-prepare.yaml

  - id: phase_1
    name: Requirements
    use: phases/1-requirements.yaml
    with: {request: "{{ data.prd or inputs.request }}", mode: "{{ inputs.mode }}"}
  - id: after_phase_1
    <<: *confirmation
    when: confirm.after_phase_1 or not data.config.gates.auto_continue_after_requirement

  - id: phase_2
    name: Proposal
    when: is_full
    use: phases/2-proposal.yaml
    with: {change: &change "{{ steps.phase_1.outputs.change }}"}
  - id: after_phase_2
    <<: *confirmation
    when: confirm.after_phase_2 and is_full

  - id: phase_3
    name: Specification and tasks
    when: is_full
    use: phases/3-specification.yaml
    with: {change: *change}
  - id: after_phase_3
    <<: *confirmation
    when: confirm.after_phase_3 and is_full

  - id: phase_4
    name: Test design
    when: is_full
    use: phases/4-tests.yaml
    with: {change: *change, before: "{{ steps.phase_0.outputs.tests }}"}
  - id: after_phase_4
    <<: *confirmation
    when: confirm.after_phase_4 and is_full

  - id: phase_5
    name: Implementation
    use: phases/5-implementation.yaml
    with: {change: *change, before: "{{ steps.phase_4.outputs.tests or steps.phase_0.outputs.tests }}"}
  - id: after_phase_5
    <<: *confirmation
    when: confirm.after_phase_5

  - id: phase_5_5
    name: Red team
    when: data.config.phases.redteam.enabled
    use: phases/5.5-red-team.yaml
    with: {change: *change, before: "{{ steps.phase_5.outputs.tests }}"}

  - id: phase_6
    name: Suites, review and scans
    when: not is_minimal
    use: phases/6-report.yaml
    with: {change: *change, before: "{{ steps.phase_5.outputs.tests }}"}
  - id: after_phase_6
    <<: *confirmation
    when: confirm.after_phase_6 and not is_minimal

  - id: phase_7
    name: Archive
    use: phases/7-archive.yaml
    with:
      change: *change
      before: "{{ steps.phase_5.outputs.tests }}"
      objections: "{{ steps.phase_6.outputs.objections or {} }}"

outputs:
  change: steps.phase_1.outputs.change.name
  requirement_packet_hash: steps.phase_1.outputs.hash
  folder: steps.phase_7.outputs.folder

commit: >-
  {% if data.config.context_management.squash_on_archive or not data.config.context_management.git_commit_per_phase -%}
  feat(autopilot): {{ steps.phase_1.outputs.change.name }} — {{ steps.phase_7.outputs.headline }}
  {%- endif %}
