version: 1
name: risks
description: A critic's report on what could go wrong next. It informs people and later agents, and blocks nothing
inherit: true

inputs:
  change: {type: map}
  phase: {type: int}

let:
  high_risks: {each: finding, in: steps.critic.outputs.findings, where: finding.severity == 'high'}

phases:
  - id: critic
    worker: reviewer
    prompt_file: ../prompts/risks.md
    diff_from: "{{ run.base }}"
    outputs:
      findings: [{severity: high|medium|low, risk: string, evidence: string, mitigation: string}]
    on_failure: continue
  - id: keep
    when: steps.critic.status != 'failed'
    write:
      file: "{{ inputs.change.folder }}/context/risk-report-phase{{ inputs.phase }}.json"
      set: {phase: "{{ inputs.phase }}", summary: "{{ steps.critic.summary }}", findings: "{{ steps.critic.outputs.findings }}"}
  - id: high_risks
    when: steps.critic.status == 'failed' or high_risks | any
    gate: soft
    reason: |
      {% if steps.critic.status == 'failed' %}There is no risk report for phase {{ inputs.phase }}: {{ steps.critic.summary }}
      {%- else %}The critic of phase {{ inputs.phase }} sees high risks:
      {% for finding in high_risks %}- {{ finding.risk }}
      {% endfor %}{% endif %}
