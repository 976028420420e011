version: 1
name: green
description: Holds the suites' results to what every gate after the implementation demands
inherit: true

inputs:
  results: {type: list}
  no_skips: {type: bool}

let:
  failing: {each: result, in: inputs.results, where: not result.passes}
  skipping: {each: result, in: inputs.results, where: result.skipped > 0}
  shrunken: {each: result, in: inputs.results, where: result.added < 0}

phases:
  - id: demands
    parallel:
      - id: all_pass
        assert: failing == []
        message: "{{ failing | join('\n\n', attribute='feedback') }}"
      - id: none_lost
        assert: shrunken | selectattr('passes') == []
        message: >-
          Fewer tests ran than before, in {{ shrunken | join(', ', attribute='suite') }}.
          Put back whatever keeps the others from running.
      - id: zero_skip
        when: inputs.no_skips
        assert: skipping == []
        message: "No test may be skipped, and these were: {{ skipping | join(', ', attribute='skips') }}"
