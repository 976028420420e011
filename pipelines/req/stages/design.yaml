version: 1
name: design
description: Turns the approved PRD into a design.
inherit: true

inputs:
  req: {type: map}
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
          commit: "REQ-{{ inputs.req.id }}: write the design"
          paths: &design ["{{ inputs.req.folder }}/design.md"]

        - id: written
          check: [test, -s, "{{ inputs.req.folder }}/design.md"]
          covers: *design
          artifacts: *design
