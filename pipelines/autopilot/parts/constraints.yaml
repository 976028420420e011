version: 1
name: constraints
description: Holds the real diff against code_constraints. The workers' profiles hold its paths
inherit: true

inputs:
  base: {description: The commit that the diff starts from}

phases:
  - id: file_lengths
    when: data.config.rules.max_file_lines is not none
    check_file: ../scripts/file-lengths.sh
    env: {BASE: "{{ inputs.base }}", MOST: "{{ data.config.rules.max_file_lines }}"}
    covers: []
  - id: added_lines
    when: data.config.rules.forbidden_patterns != []
    check_file: ../scripts/added-lines.sh
    env: {BASE: "{{ inputs.base }}"}
    covers: []
  - id: patterns
    for_each:
      items: data.config.rules.forbidden_patterns
      as: rule
      steps:
        - id: all_read
          assert: steps.added_lines.stdout | trim is endingwith('(end of the added lines)')
          message: The change adds too much text to be searched for forbidden patterns.
        - id: absent
          assert: (steps.added_lines.stdout | trim)[:-24] is not search('(?m)' ~ rule.pattern)
          message: |
            An added line matches the forbidden pattern `{{ rule.pattern }}`. {{ rule.message }}
            {{ steps.added_lines.stdout | search('(?m)^(.*(?:' ~ rule.pattern ~ ').*)$') }}
