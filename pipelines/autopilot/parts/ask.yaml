version: 1
name: ask
description: Puts one round's questions to a person
inherit: true

inputs:
  round: {type: int}
  questions: {type: list}
  clarity: {type: number}
  complexity: {}

phases:
  - id: may_end
    when: inputs.questions == []
    assert: >-
      inputs.clarity >= data.config.phases.requirements.clarity_threshold_overrides[inputs.complexity]
      and inputs.round >= data.config.phases.requirements.min_qa_rounds
    message: >-
      You asked nothing, but the discussion cannot end: that takes
      {{ data.config.phases.requirements.min_qa_rounds }} rounds and a clarity of
      {{ data.config.phases.requirements.clarity_threshold_overrides[inputs.complexity] }}, and yours is
      {{ inputs.clarity }}. Ask about what is least clear.

  - id: questions
    for_each:
      items: >-
        inputs.questions[:1 if data.config.phases.requirements.one_question_per_round and inputs.complexity != 'small' else 4]
      as: asked
      steps:
        - id: question
          name: A question about the request
          gate: hard
          reason: |
            {{ asked.question }}
            {% for option in asked.options %}{{ option.label }}{{ ' (recommended)' if loop.first else '' }}: {{ option.description }}
            {% endfor %}If none fits, reject it with your own answer as --note.
            {%- if inputs.round >= data.config.phases.requirements.soft_warning_rounds %}
            This is round {{ inputs.round }} of at most {{ data.config.phases.requirements.max_rounds }}, and the clarity is {{ inputs.clarity }}.
            {%- endif %}
          options: "{{ asked.options | map(attribute='label') | list }}"
          covers: []
          on_failure: continue

outputs:
  clarity: inputs.clarity
  complexity: inputs.complexity
  # Each is a question with its options, the label that was chosen, and the person's own words.
  answers: >-
    steps.questions.items | map(attribute='item')
    | zip(steps.questions.items | map(attribute='steps.question.choice'),
          steps.questions.items | map(attribute='steps.question.note'))
    | list
