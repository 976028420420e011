version: 1
name: ask
description: Puts one round's questions to a person
inherit: true

inputs:
  round: {type: int}
  questions: {type: list}
  clarity: {type: number}
  complexity: {}

let:
  needed_clarity: requirements.clarity_threshold_overrides[inputs.complexity]
  # Each is a question with its options, the label that was chosen, and the person's own words.
  answers:
    each: asked
    in: steps.questions.items
    select: "[asked.item, asked.steps.question.choice, asked.steps.question.note]"

phases:
  - id: may_end
    when: inputs.questions == []
    assert: inputs.clarity >= needed_clarity and inputs.round >= requirements.min_qa_rounds
    message: >-
      You asked nothing, but the discussion cannot end: that takes
      {{ requirements.min_qa_rounds }} rounds and a clarity of
      {{ needed_clarity }}, and yours is
      {{ inputs.clarity }}. Ask about what is least clear.

  - id: questions
    for_each:
      items: >-
        inputs.questions[:1 if requirements.one_question_per_round and inputs.complexity != 'small' else 4]
      as: asked
      steps:
        - id: question
          name: A question about the request
          gate: hard
          reason: |
            {{ asked.question }}
            {% for option in asked.options %}{{ option.label }}{{ ' (recommended)' if loop.first else '' }}: {{ option.description }}
            {% endfor %}If none fits, reject it with your own answer as --note.
            {%- if inputs.round >= requirements.soft_warning_rounds %}
            This is round {{ inputs.round }} of at most {{ requirements.max_rounds }}, and the clarity is {{ inputs.clarity }}.
            {%- endif %}
          options: "{{ asked.options | map(attribute='label') }}"
          covers: []
          on_failure: continue

outputs:
  clarity: inputs.clarity
  complexity: inputs.complexity
  answers: answers
