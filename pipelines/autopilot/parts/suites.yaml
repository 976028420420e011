version: 1
name: suites
description: Runs a group of the project's suites and reads their reports. It judges nothing
inherit: true

inputs:
  group: {type: choice, options: [every, all, tests, types, quick, tdd], default: all}
  purpose:
    type: choice
    options: [baseline, red, progress, gate]
    description: Only `gate` is evidence about the delivered code, and the latest such run stands
  before: {type: list, default: [], description: Earlier results to compare with}
  look_for: {type: list, default: [], description: Names of tests that an agent says it wrote}

phases:
  - id: suites
    secrets: "{{ data.config.secrets + vars.secrets }}"
    for_each:
      items: data.config.suites
      as: suite
      key: suite.id
      concurrency: "{{ 4 if data.config.phases.reporting.parallel.enabled else 1 }}"
      steps:
        - id: execute
          when: inputs.group == 'every' or inputs.group in suite.groups
          check: {from: suite.measured}
          junit: "{{ suite.junit }}"
          min_tests: 0
          coverage: "{{ suite.coverage if inputs.purpose in ['baseline', 'gate'] else '' }}"
          expect: "{{ 'fail' if inputs.purpose == 'red' else 'pass' }}"
          covers: "{{ ['**', '!openspec'] if inputs.purpose == 'gate' else [] }}"
          on_failure: continue
        - id: result
          when: steps.execute.status != 'skipped'
          use: suite-result.yaml
          with:
            suite: "{{ suite }}"
            exit_code: "{{ -1 if steps.execute.exit_code is none else steps.execute.exit_code }}"
            tests: "{{ steps.execute.tests or {'total': 0, 'passed': 0, 'failed': 0, 'errors': 0, 'skipped': 0, 'cases': []} }}"
            coverage: "{{ steps.execute.coverage or {} }}"
            output: "{{ steps.execute.feedback or steps.execute.stdout[-2000:] if steps.execute.exit_code != 0 or steps.execute.status == 'failed' else '' }}"
            before: "{{ inputs.before | selectattr('suite', 'eq', suite.id) | first | default({}) }}"
            look_for: "{{ inputs.look_for }}"
            needs_tests: "{{ inputs.purpose == 'baseline' and suite.junit != '' }}"

outputs:
  results: steps.suites.items | map(attribute='steps.result.outputs') | selectattr('suite')
