version: 1
name: test-type
description: Counts the new tests of one type
inherit: true

inputs:
  kind: {type: map}
  results: {type: list, description: Those of its suites}
  cases: {type: list, description: What the designer says it wrote}
  sad_path_pct: {type: number}

phases:
  - id: demands
    parallel:
      - id: as_listed
        when: inputs.kind.counted
        assert: >-
          inputs.cases | rejectattr('name', 'in', inputs.results | map(attribute='found') | flatten | list) | list == []
          and inputs.cases | length <= inputs.results | map(attribute='added') | sum
        message: >-
          {{ inputs.cases | length }} {{ inputs.kind.name }} tests were listed, and the reports hold
          {{ inputs.results | map(attribute='added') | sum }} new ones. Not in them:
          {{ inputs.cases | rejectattr('name', 'in', inputs.results | map(attribute='found') | flatten | list)
             | join(', ', attribute='name') }}
      - id: enough
        when: inputs.kind.required
        assert: >-
          (inputs.results | map(attribute='added') | sum if inputs.kind.counted else inputs.cases | length)
          >= data.config.phases.testing.gate.min_test_count_per_type
        message: The gate needs {{ data.config.phases.testing.gate.min_test_count_per_type }} new {{ inputs.kind.name }} tests.
      - id: zero_skip
        when: data.config.phases.reporting.zero_skip_required
        assert: inputs.results | selectattr('newly_skipped', 'gt', 0) | list == []
        message: "No test may be skipped, and these were: {{ inputs.results | selectattr('skipped') | join(', ', attribute='skips') }}"
      - id: sad_paths
        assert: inputs.cases | selectattr('sad_path') | list | length * 100 >= inputs.cases | length * inputs.sad_path_pct
        message: At least {{ inputs.sad_path_pct }}% of the {{ inputs.kind.name }} tests must be about bad input or failure.

outputs:
  count: inputs.results | map(attribute='added') | sum if inputs.kind.counted else inputs.cases | length
  sad: inputs.cases | selectattr('sad_path') | list | length
