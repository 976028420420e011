version: 1
name: test-mix
description: Holds the new tests, taken together, against the pyramid and the requirement
inherit: true

inputs:
  change: {type: map}
  limits: {type: map}
  results: {type: list}
  change_points: {type: list}
  total: {type: int}
  unit: {type: int}
  e2e: {type: int}
  untraced: {type: list, description: The acceptance criteria that no test is for}

let:
  newly_failing: {each: result, in: inputs.results, where: result.newly_failed > 0}
  failing_uncounted: {each: result, in: inputs.results, where: not result.counted and not result.passes}
  tested_points: inputs.change_points | selectattr('tested') | length
  # Listing no point does not count as having tested them all.
  all_points: inputs.change_points | length or 1

phases:
  - id: demands
    parallel:
      - id: total
        assert: inputs.total >= inputs.limits.total
        message: There are {{ inputs.total }} new tests, and the pyramid needs {{ inputs.limits.total }}.
      - id: unit_share
        assert: inputs.unit * 100 >= inputs.total * inputs.limits.unit_pct
        message: "{{ inputs.unit }} of {{ inputs.total }} are unit tests, and at least {{ inputs.limits.unit_pct }}% must be."
      - id: e2e_share
        assert: inputs.e2e * 100 <= inputs.total * inputs.limits.e2e_pct
        message: "{{ inputs.e2e }} of {{ inputs.total }} are e2e or ui tests, and at most {{ inputs.limits.e2e_pct }}% may be."
      - id: traceability
        assert: inputs.untraced | length * 100 <= inputs.change.criteria | length * (100 - pyramid.traceability_floor)
        message: "These acceptance criteria have no test: {{ inputs.untraced | join(', ') }}."
      - id: change_coverage
        assert: tested_points * 100 >= all_points * inputs.limits.change_pct
        message: >-
          {{ inputs.limits.change_pct }}% of the change's points need a test. These have none:
          {{ inputs.change_points | rejectattr('tested') | join('; ', attribute='point') or 'no point was listed' }}.
      - id: something_fails
        when: inputs.change.type in ['feature', 'bugfix']
        assert: newly_failing | any or failing_uncounted | any
        message: Every new test passes before the change is made, so none of them tests it.
      - id: behaviour_is_pinned
        when: inputs.change.type == 'refactor'
        assert: newly_failing == []
        message: A refactoring keeps the behaviour, so its tests must pass before it as well as after.

outputs:
  pyramid: >-
    {
      'total': inputs.total,
      'unit_pct': (inputs.unit * 100 / inputs.total) | round(1),
      'integration_pct': ((inputs.total - inputs.unit - inputs.e2e) * 100 / inputs.total) | round(1),
      'e2e_pct': (inputs.e2e * 100 / inputs.total) | round(1),
    }
