version: 1
name: constraints
description: Holds the real diff against code_constraints. The workers' profiles hold its paths
inherit: true

inputs:
  base: {description: The commit that the diff starts from}

phases:
  - id: file_lengths
    when: data.config.rules.max_file_lines is not none
    check: |
      long=$(git -c core.quotePath=false diff --numstat --no-renames "$BASE" HEAD -- . ':!openspec' ':!*.lock' ':!*-lock.*' ':!*go.sum' |
        while read -r added removed file; do
          if [ "$added" != - ] && [ "$added" -gt "$removed" ] && [ "$(grep -c '' "./$file")" -gt "$MOST" ]; then
            echo "$file has grown past $MOST lines."
          fi
        done)
      [ -z "$long" ] || { echo "$long"; exit 1; }
    env: {BASE: "{{ inputs.base }}", MOST: "{{ data.config.rules.max_file_lines }}"}
    covers: []
  - id: added_lines
    when: data.config.rules.forbidden_patterns != []
    check: |
      diff=$(git diff --unified=0 --no-color --no-ext-diff --output-indicator-new='>' "$BASE" HEAD -- . ':!openspec' ':!*.lock' ':!*-lock.*' ':!*go.sum')
      printf '%s\n' "$diff" | sed -n 's/^>//p'
      echo '(end of the added lines)'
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
