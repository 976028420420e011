version: 1
name: requirements
description: Studies the project, asks until the request is clear, and has a person confirm the packet
inherit: true

inputs:
  request: {}
  mode: {}

let:
  packet: steps.packet.outputs
  folder: "'openspec/changes/' ~ packet.change_name"

phases:
  - id: study
    parallel:
      - id: scan
        when: requirements.auto_scan.enabled
        worker: analyst
        prompt_file: ../prompts/scan.md
        outputs: {findings: string}
      - id: research
        when: requirements.research.enabled
        worker: researcher
        prompt_file: ../prompts/research.md
        outputs: {findings: string}

  - id: discussion
    loop:
      max: "{{ requirements.max_rounds }}"
      until: steps.ask.outputs.answers == []
      steps:
        - id: critics
          when: requirements.challenge_agents.enabled and round.number > 1
          for_each:
            items: >-
              ['contrarian', 'simplifier', 'ontologist']
            as: critic
            steps:
              - id: challenge
                let:
                  is_its_round: round.number == requirements.challenge_agents[critic ~ '_after_round']
                  scope_size: (round.history[-1].steps.analyse.outputs.scope or []) | length
                  is_wide: scope_size > requirements.challenge_agents.simplifier_scope_threshold
                when: is_its_round and (critic != 'simplifier' or is_wide)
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
          let:
            scores: steps.analyse.outputs.clarity
            weights: >-
              {'goal': 35, 'constraints': 25, 'criteria': 25, 'context': 15} if steps.analyse.outputs.new_code
              else {'goal': 30, 'constraints': 20, 'criteria': 25, 'context': 25}
            weighted: {each: aspect, in: weights, select: "scores[aspect] * weights[aspect]"}
            sizes: requirements.complexity_routing
            file_count: steps.analyse.outputs.files | length
          use: ../parts/ask.yaml
          with:
            round: "{{ round.number }}"
            questions: "{{ steps.analyse.outputs.questions }}"
            clarity: "{{ (weighted | sum / 100) | round(2) }}"
            complexity: >-
              {{ 'medium' if not sizes.enabled else 'small' if file_count <= sizes.thresholds.small
                 else 'medium' if file_count <= sizes.thresholds.medium else 'large' }}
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
            packet.change_name is search('^[a-z][a-z0-9]{0,29}(-[a-z0-9]{1,30}){0,6}$')
            and packet.change_name != 'archive' and packet.acceptance_criteria != []
          message: The packet needs acceptance criteria, and a `change_name` of a few lower-case words joined by hyphens.
        - id: name_is_free
          check: '[ ! -e "openspec/changes/$CHANGE" ] || { echo "A change is called $CHANGE already."; exit 1; }'
          env: {CHANGE: "{{ packet.change_name }}"}
          covers: []
        - id: confirm
          name: Confirm the requirement
          gate: hard
          covers: []
          reason: |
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
      file: "{{ folder }}/context/requirement-packet.json"
      format: text
      text: |
        {{ dict(packet, sha256=packet | sha256) | tojson(indent=2) }}
  - id: keep_study
    write:
      file: "{{ folder }}/context/study.md"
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
      change: {folder: "{{ folder }}"}
      file: phase-1-requirements
      status: "{{ steps.discussion.status }}"
      summary: "{{ packet.goal }}"
      fields:
        phase: 1
        change_name: "{{ packet.change_name }}"
        requirement_type: "{{ packet.requirement_type }}"
        complexity: "{{ steps.ask.outputs.complexity }}"
        decisions: "{{ packet.decisions }}"
        discussion_rounds: "{{ steps.discussion.rounds | length }}"
        clarity_score: "{{ steps.ask.outputs.clarity }}"
        requirement_packet_hash: "{{ packet | sha256 }}"
        claimed: [clarity_score]

outputs:
  hash: packet | sha256
  # What every later phase is given.
  change: >-
    {
      'name': packet.change_name,
      'folder': folder,
      'tasks': folder ~ ('/tasks.md' if is_full else '/context/phase5-task-breakdown.md'),
      'goal': packet.goal,
      'type': packet.requirement_type,
      'criteria': packet.acceptance_criteria,
      'complexity': steps.ask.outputs.complexity,
      'mode': inputs.mode,
      'tdd': uses_tdd,
    }

commit: "autopilot: agree on {{ packet.change_name }}"
