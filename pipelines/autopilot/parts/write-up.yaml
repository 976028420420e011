version: 1
name: write-up
description: The test report, the project's own reports, and the checkpoints of phases 6 and 6.5
inherit: true

inputs:
  change: {type: map}
  results: {type: list}
  review: {type: map}
  overridden: {type: bool}

let:
  has_coverage: inputs.results | rejectattr('coverage', 'none') | any
  uncounted: {each: result, in: inputs.results, where: not result.counted and result.kind != 'typecheck'}
  passed: inputs.results | map(attribute='passed') | sum
  total: inputs.results | map(attribute='total') | sum
  grave: {each: finding, in: inputs.review.findings, where: "finding.severity in ['critical', 'major']"}

phases:
  - id: report
    worker: reporter
    let:
      route: routing.phase_6.attempts[inputs.change.complexity][0]
    tier:
      - {tier: "{{ route.tier }}", reason: "{{ route.reason }}"}
    prompt_file: ../prompts/report.md
    outputs: {assessment: string, claimed_coverage: string}
  - id: keep
    write:
      file: "{{ inputs.change.folder }}/context/test-report.md"
      text: |
        # Test report: {{ inputs.change.name }}

        `runner` measured this table. The assessment under it is an agent's.

        | Suite | Result | Tests | Passed | Failed | Skipped | Line coverage |
        | --- | --- | --- | --- | --- | --- | --- |
        {% for r in inputs.results -%}
        | {{ r.suite }} | {{ 'passed' if r.passes else 'failed' }} |
        {%- for count in [r.total, r.passed, r.failed + r.errors, r.skipped] %} {{ count if r.counted else 'not measured' }} |{% endfor -%}
        {{ ' not measured' if r.coverage is none else ' ' ~ r.coverage | round(1) ~ '%' }} |
        {% endfor %}
        ## Assessment

        {{ steps.report.outputs.assessment }}
        {% if not has_coverage %}
        Coverage, as the agent's claim: {{ steps.report.outputs.claimed_coverage or 'none' }}
        {% endif %}
  - id: coverage_claim
    when: not has_coverage and coverage_target > 0
    gate: soft
    reason: >-
      No suite reports coverage, so the target of {{ coverage_target }}% was not measured.
      The agent's claim: {{ steps.report.outputs.claimed_coverage or 'none' }}
  - id: skips_unknown
    when: forbids_skips and uncounted | any
    gate: soft
    reason: >-
      With no JUnit report, skipped tests were not measured in
      {{ uncounted | join(', ', attribute='suite') }}.
  - id: findings
    when: grave | any or inputs.review.drift != []
    gate: soft
    reason: |
      {% for finding in grave -%}
      {{ finding.severity }}: {{ finding.file }}:{{ finding.line }}: {{ finding.message }}
      {% endfor %}{% for drift in inputs.review.drift %}drift: {{ drift }}
      {% endfor %}

  - id: own_reports
    for_each:
      items: data.config.report_commands
      as: command
      key: (command | sha256)[:8]
      concurrency: 1
      steps:
        - id: generate
          run: {from: command}
          env: {CHANGE: "{{ inputs.change.name }}"}
          on_failure: revert
        - id: not_made
          when: steps.generate.status == 'failed'
          gate: soft
          reason: "A command of `report_commands` failed: {{ steps.generate.summary }}"

  - id: checkpoint
    use: checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-6-report
      status: "{{ 'warning' if inputs.overridden else 'ok' }}"
      summary: "{{ steps.report.summary }}"
      fields:
        phase: 6
        report_path: "{{ inputs.change.folder }}/context/test-report.md"
        report_format: "{{ data.config.phases.reporting.format }}"
        pass_rate: "{{ (passed * 100 / total) | round(1) if total > 0 else none }}"
        suite_results: "{{ inputs.results }}"
  - id: review_checkpoint
    when: data.config.phases.code_review.enabled
    use: checkpoint.yaml
    with:
      change: "{{ inputs.change }}"
      file: phase-6.5-code-review
      status: >-
        {{ 'blocked' if inputs.review.blocking
           else 'warning' if grave | selectattr('severity', 'eq', 'major') | length > 3 else 'ok' }}
      summary: "{{ inputs.review.findings | length }} findings, of which {{ inputs.review.blocking | length }} block."
      fields: {phase: 6.5, findings: "{{ inputs.review.findings }}", drift: "{{ inputs.review.drift }}"}
