version: 1
name: blocked
description: Asks a person what to do about a blocked gate
inherit: true

# A gate is a loop whose second and later rounds begin here, so the work that follows can read the answer.
inputs:
  gate: {description: What is blocked}
  why: {description: The failure}
  overridable: {type: bool, default: false}
  settings: {default: "", description: The keys of the configuration that set this gate's limits}

phases:
  - id: decision
    name: "{{ inputs.gate }} is blocked"
    gate: hard
    reason: |
      {{ inputs.why }}

      retry: try again, with whatever you commit on {{ run.branch }} first.
      fix: the same, and your --note goes to the agent as its instructions.
      {% if inputs.overridable %}override: go on regardless, with your reason as --note.
      {%- else %}This gate cannot be overridden.{% endif %}
      Rejecting abandons the run and keeps its branch.
      {%- if inputs.settings %}
      If the limits do not suit this change, lower {{ inputs.settings }} in .claude/autopilot.config.yaml, and run: runner resume {{ run.id }} --replan
      {%- endif %}
    options: "{{ ['retry', 'fix', 'override'] if inputs.overridable else ['retry', 'fix'] }}"
    covers: []
    on_failure: continue
  - id: justification
    name: An override needs its reason
    when: steps.decision.choice == 'override' and not steps.decision.note
    gate: hard
    reason: "Why may the run go on although {{ inputs.gate }} is blocked?"
    needs_note: true
    covers: []
    on_failure: continue
  - id: overridden
    when: steps.decision.choice == 'override' and steps.justification.status != 'failed'
    gate: soft
    reason: "{{ inputs.gate }} was overridden: {{ steps.decision.note or steps.justification.note }}"

outputs:
  choice: "'abandon' if 'failed' in [steps.decision.status, steps.justification.status] else steps.decision.choice"
  feedback: >-
    inputs.why ~ ('\n\nA person looked at this and says: ' ~ steps.decision.note if steps.decision.note else '')
