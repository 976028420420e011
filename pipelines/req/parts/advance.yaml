version: 1
name: advance
description: Ends a stage. It asks nobody, unless the user wants to go step by step.
inherit: true

inputs:
  found: {type: map}
  finished: {type: string, description: The stage}
  pause: {type: bool, default: false}

phases:
  - id: step_by_step
    name: "{{ '逐步确认' if in_chinese else 'Step by step' }}"
    when: inputs.pause and inputs.finished not in inputs.found.kept
    gate: hard
    reason: The stage {{ inputs.finished }} is finished, and you asked to confirm each one.
    who: "{{ requester }}"
    covers: []

  - id: track
    use: track.yaml
    with:
      at_least: "{{ vars.stages[inputs.finished] }}"
      to: "{{ vars.stages[inputs.finished] + 1 }}"
