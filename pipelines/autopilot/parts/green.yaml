version: 1
name: green
description: Holds the suites' results to what every gate after the implementation demands
inherit: true

inputs:
  results: {type: list}
  no_skips: {type: bool}

phases:
  - id: demands
    parallel:
      - id: all_pass
        assert: inputs.results | rejectattr('passes') | list == []
        message: "{{ inputs.results | rejectattr('passes') | join('\n\n', attribute='feedback') }}"
      - id: none_lost
        assert: inputs.results | selectattr('passes') | selectattr('added', 'lt', 0) | list == []
        message: >-
          Fewer tests ran than before, in {{ inputs.results | selectattr('added', 'lt', 0) | join(', ', attribute='suite') }}.
          Put back whatever keeps the others from running.
      - id: zero_skip
        when: inputs.no_skips
        assert: inputs.results | map(attribute='skipped') | sum == 0
        message: "No test may be skipped, and these were: {{ inputs.results | selectattr('skipped') | join(', ', attribute='skips') }}"
