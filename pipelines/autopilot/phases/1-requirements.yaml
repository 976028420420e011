version: 1
name: requirements
description: Studies the project, asks until the request is clear, and has a person confirm the packet
inherit: true

inputs:
  request: {}
  mode: {}

phases:
  - id: study
    parallel:
      - id: scan
        when: data.config.phases.requirements.auto_scan.enabled
        worker: analyst
        prompt_file: ../prompts/scan.md
        outputs: {findings: string}
      - id: research
        when: data.config.phases.requirements.research.enabled
        worker: researcher
        prompt_file: ../prompts/research.md
        outputs: {findings: string}

  - id: discussion
    loop:
      max: "{{ data.config.phases.requirements.max_rounds }}"
      until: steps.ask.outputs.answers == []
      steps:
        - id: critics
          when: data.config.phases.requirements.challenge_agents.enabled and round.number > 1
          for_each:
            items: >-
              ['contrarian', 'simplifier', 'ontologist']
            as: critic
            steps:
              - id: challenge
                when: >-
                  round.number == data.config.phases.requirements.challenge_agents[critic ~ '_after_round']
                  and (critic != 'simplifier' or (round.history[-1].steps.analyse.outputs.scope or []) | length
                       > data.config.phases.requirements.challenge_agents.simplifier_scope_threshold)
                worker: analyst
                prompt_file: ../prompts/challenge.md
                outputs: {challenge: string}
        - id: analyse
          worker: analyst
          prompt_file: ../prompts/analyse.md
          outputs:
            understanding: string
            scope: [string]
            files: [string]
            new_code: bool
            clarity: {goal: number, constraints: number, criteria: number, context: number}
            questions: [{question: string, options: [{label: string, description: string}]}]
        - id: ask
          use: ../parts/ask.yaml
          with:
            round: "{{ round.number }}"
            questions: "{{ steps.analyse.outputs.questions }}"
            clarity: >-
              {{ ((steps.analyse.outputs.clarity.goal * (35 if steps.analyse.outputs.new_code else 30)
                 + steps.analyse.outputs.clarity.constraints * (25 if steps.analyse.outputs.new_code else 20)
                 + steps.analyse.outputs.clarity.criteria * 25
                 + steps.analyse.outputs.clarity.context * (15 if steps.analyse.outputs.new_code else 25)) / 100) | round(2) }}
            complexity: >-
              {% set sizing, files = data.config.phases.requirements.complexity_routing, steps.analyse.outputs.files | length -%}
              {{ 'medium' if not sizing.enabled else 'small' if files <= sizing.thresholds.small
                 else 'medium' if files <= sizing.thresholds.medium else 'large' }}
      exhausted:
        - id: analysed
          assert: steps.analyse.status != 'failed'
          message: "{{ steps.analyse.summary }}"
        - id: cut_off
          gate: soft
          reason: The discussion was cut off before the request was clear. The packet lists what is still open.

  - id: agreement
    loop:
      max: 5
      steps:
        - id: packet
          worker: analyst
          prompt_file: ../prompts/packet.md
          outputs:
            change_name: string
            requirement_type: feature|bugfix|refactor|chore
            goal: string
            scope: [string]
            non_goals: [string]
            acceptance_criteria: [{id: string, criterion: string}]
            decisions: [{point: string, choice: string, rationale: string}]
            risks: [string]
            needs_clarification: [string]
        - id: well_formed
          assert: >-
            steps.packet.outputs.change_name is search('^[a-z][a-z0-9]{0,29}(-[a-z0-9]{1,30}){0,6}$')
            and steps.packet.outputs.change_name != 'archive' and steps.packet.outputs.acceptance_criteria != []
          message: The packet needs acceptance criteria, and a `change_name` of a few lower-case words joined by hyphens.
        - id: name_is_free
          check: '[ ! -e "openspec/changes/$CHANGE" ] || { echo "A change is called $CHANGE already."; exit 1; }'
          env: {CHANGE: "{{ steps.packet.outputs.change_name }}"}
          covers: []
        - id: confirm
          name: Confirm the requirement
          gate: hard
          covers: []
          reason: |
            {% set packet = steps.packet.outputs -%}
            {{ packet.change_name }} ({{ steps.ask.outputs.complexity }} {{ packet.requirement_type }}): {{ packet.goal }}
            {% for item in packet.scope %}In scope: {{ item }}
            {% endfor %}{% for item in packet.non_goals %}Not in scope: {{ item }}
            {% endfor %}{% for item in packet.acceptance_criteria %}{{ item.id }}: {{ item.criterion }}
            {% endfor %}{% for item in packet.decisions %}Decided: {{ item.point }}: {{ item.choice }}
            {% endfor %}{% for item in packet.risks %}Risk: {{ item }}
            {% endfor %}{% for item in packet.needs_clarification %}Still open: {{ item }}
            {% endfor %}The packet's SHA-256 is {{ packet | sha256 }}. To have it changed, reject it with a note.

  - id: keep_packet
    write:
      file: "openspec/changes/{{ steps.packet.outputs.change_name }}/context/requirement-packet.json"
      format: text
      text: |
        {{ dict(steps.packet.outputs, sha256=steps.packet.outputs | sha256) | tojson(indent=2) }}
  - id: keep_study
    write:
      file: "openspec/changes/{{ steps.packet.outputs.change_name }}/context/study.md"
      text: |
        # The request

        {{ inputs.request }}
        {% if steps.scan.outputs.findings %}
        # The repository

        {{ steps.scan.outputs.findings }}
        {% endif %}{% if steps.research.outputs.findings %}
        # Research

        {{ steps.research.outputs.findings }}
        {% endif %}
  - id: checkpoint
    use: ../parts/checkpoint.yaml
    with:
      change: {folder: "openspec/changes/{{ steps.packet.outputs.change_name }}"}
      file: phase-1-requirements
      status: "{{ steps.discussion.status }}"
      summary: "{{ steps.packet.outputs.goal }}"
      fields:
        phase: 1
        change_name: "{{ steps.packet.outputs.change_name }}"
        requirement_type: "{{ steps.packet.outputs.requirement_type }}"
        complexity: "{{ steps.ask.outputs.complexity }}"
        decisions: "{{ steps.packet.outputs.decisions }}"
        discussion_rounds: "{{ steps.discussion.rounds | length }}"
        clarity_score: "{{ steps.ask.outputs.clarity }}"
        requirement_packet_hash: "{{ steps.packet.outputs | sha256 }}"
        claimed: [clarity_score]

outputs:
  hash: steps.packet.outputs | sha256
  # What every later phase is given.
  change: >-
    {
      'name': steps.packet.outputs.change_name,
      'folder': 'openspec/changes/' ~ steps.packet.outputs.change_name,
      'tasks': 'openspec/changes/' ~ steps.packet.outputs.change_name
               ~ ('/tasks.md' if inputs.mode == 'full' else '/context/phase5-task-breakdown.md'),
      'goal': steps.packet.outputs.goal,
      'type': steps.packet.outputs.requirement_type,
      'criteria': steps.packet.outputs.acceptance_criteria,
      'complexity': steps.ask.outputs.complexity,
      'mode': inputs.mode,
      'tdd': data.config.phases.implementation.tdd_mode,
    }

commit: "autopilot: agree on {{ steps.packet.outputs.change_name }}"
