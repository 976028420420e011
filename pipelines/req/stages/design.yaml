version: 1
name: design
description: Turns the approved PRD into a design.
inherit: true

inputs:
  found: {type: map}

phases:
  - id: drafts
    when: "'design' not in inputs.found.kept"
    loop:
      max: "{{ vars.rounds }}"
      steps:
        - id: design
          worker: author
          prompt_file: ../prompts/design.md
          commit: "REQ-{{ req_id }}: write the design"
          paths: &design ["{{ folder }}/design.md"]

        - id: written
          check: [test, -s, "{{ folder }}/design.md"]
          covers: *design
          artifacts: *design
