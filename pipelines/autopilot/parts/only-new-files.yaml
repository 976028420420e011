version: 1
name: only-new-files
description: Fails if a test that was there before has been changed or removed
inherit: true

inputs:
  base: {}

phases:
  - id: untouched
    check: |
      changed=$(git diff --name-only --no-renames --diff-filter=a "$BASE" HEAD)
      [ -z "$changed" ] || { printf 'Put these back as they were, and add new files instead:\n%s\n' "$changed"; exit 1; }
    env: {BASE: "{{ inputs.base }}"}
    covers: []
