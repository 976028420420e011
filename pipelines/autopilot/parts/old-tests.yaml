version: 1
name: old-tests
description: Tests that were there before may be added to, but not changed. The author is told once, and then a person decides
inherit: true

inputs:
  base: {description: The commit whose tests count as old}
  told: {type: bool, description: Whether the author has been told already}
  explanation: {description: What the author says of its work}

let:
  rewritten_tests: {each: file, in: steps.rewritten.stdout | lines, where: file is matches(test_files)}

phases:
  # An import may change, since a new test in an old file often needs one more name.
  - id: rewritten
    check_file: ../scripts/rewritten-files.sh
    env: {BASE: "{{ inputs.base }}"}
    covers: []
  - id: changed
    when: rewritten_tests | any
    steps:
      - id: put_back
        assert: inputs.told
        message: >-
          Existing tests were changed or removed in
          {{ rewritten_tests | join(', ') }}.
          Put those lines back as they are in commit {{ inputs.base }}, and only add tests. If the requirement changes the
          behaviour that an old test pins, keep your edit and say why in your summary: a person will decide.
      - id: old_tests_changed
        name: Existing tests were changed
        gate: hard
        reason: |
          These files lost or changed lines: {{ rewritten_tests | join(', ') }}
          Their author says: {{ inputs.explanation }}
          See the edits with: git diff {{ inputs.base }} {{ run.branch }}
          Approve if the requirement calls for them. Reject with a note to have them put back.
        covers: []

outputs:
  approved: steps.old_tests_changed.status == 'ok'
