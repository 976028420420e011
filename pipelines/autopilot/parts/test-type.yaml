version: 1
name: test-type
description: Counts the new tests of one type
inherit: true

inputs:
  kind: {type: map}
  results: {type: list, description: Those of its suites}
  cases: {type: list, description: What the designer says it wrote}
  sad_path_pct: {type: number}

let:
  listed: inputs.cases | length
  added: inputs.results | map(attribute='added') | sum
  # With no report to count them in, the designer's own number stands.
  count: added if inputs.kind.counted else listed
  sad: inputs.cases | selectattr('sad_path') | length
  found: inputs.results | map(attribute='found') | flatten
  missing: {each: case, in: inputs.cases, where: case.name not in found, select: case.name}

phases:
  - id: demands
    parallel:
      - id: as_listed
        when: inputs.kind.counted
        assert: missing == [] and listed <= added
        message: >-
          {{ listed }} {{ inputs.kind.name }} tests were listed, and the reports hold {{ added }} new ones. Not in them:
          {{ missing | join(', ') }}
      - id: enough
        when: inputs.kind.required
        assert: count >= data.config.phases.testing.gate.min_test_count_per_type
        message: The gate needs {{ data.config.phases.testing.gate.min_test_count_per_type }} new {{ inputs.kind.name }} tests.
      - id: zero_skip
        when: forbids_skips
        assert: inputs.results | selectattr('newly_skipped', 'gt', 0) == []
        message: "No test may be skipped, and these were: {{ inputs.results | selectattr('skipped') | join(', ', attribute='skips') }}"
      - id: sad_paths
        assert: sad * 100 >= listed * inputs.sad_path_pct
        message: At least {{ inputs.sad_path_pct }}% of the {{ inputs.kind.name }} tests must be about bad input or failure.

outputs:
  count: count
  sad: sad
