version: 1
name: note
description: Adds to the requirement's notes, on the branch and in the tracker.
inherit: true

inputs:
  title: {type: string}
  text: {type: string}

phases:
  - id: file
    commit: "REQ-{{ req_id }}: {{ inputs.title }}"
    write:
      file: "{{ folder }}/notes.md"
      append: &note "## {{ inputs.title }}\n\n{{ inputs.text | trim }}\n\n"

  - id: tracker
    when: vars.tracker.note != ''
    grant: tracker
    run: {from: vars.tracker.note}
    secrets: "{{ vars.tracker.secrets }}"
    env: {REQ_ID: "{{ req_id }}"}
    stdin: *note
