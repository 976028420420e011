version: 1
name: recover
description: Finds where a requirement stands, from the tracker and the checkpoint. It runs no command that it finds.
inherit: true

inputs:
  text: {type: string}

let:
  text: inputs.text or steps.tracker.outputs.description
  checkpoint: steps.found.outputs
  position: steps.position.outputs
  unconfirmed:
    each: blocker
    in: checkpoint.blockers
    where: blocker.type == 'soft' and blocker.reason is not startingwith('Tracker left')
  has_document: "{'design': position.design, 'review': position.review, 'testing': position.test_report}"
  # The stages that were finished before this run and still have their document. All of them rest on the PRD.
  kept:
    each: stage
    in: stage_names[:vars.stages[position.stage]]
    where: has_document[stage] | default(true)

phases:
  # Read here and not from `data`, so that the run remembers what it found after it has rewritten the file.
  - id: found
    read: {source: ".ai-proj/req-{{ req_id }}.state.json", format: req, from: checkout, optional: true}

  - id: tracker
    when: vars.tracker.get != ''
    run: {from: vars.tracker.get}
    secrets: "{{ vars.tracker.secrets }}"
    env: {REQ_ID: "{{ req_id }}"}
    outputs:
      delivery_stage: analysis|design|dev|review|integration|testing|staging|released
      description: string

  - id: position
    name: Settle the stage, and see which documents are there
    run_file: ../scripts/position.sh
    env:
      STAGE: "{{ checkpoint.stage if checkpoint else 'analysis' }}"
      TRACKER: "{{ steps.tracker.outputs.delivery_stage }}"
      FOLDER: "{{ folder }}"
      DOCS: "{{ vars.docs }}"
    stdin: "{{ checkpoint }}"
    outputs: {stage: string, prd: bool, design: bool, review: bool, test_report: bool}

  - id: blocker
    name: "{{ '检查点中的 hard 门禁' if in_chinese else 'A hard blocker in the checkpoint' }}"
    # The tracker decides the stage, but only a person clears a blocker.
    when: checkpoint is not none and 'hard' in checkpoint.blockers | map(attribute='type')
    gate: hard
    reason: |-
      {% for blocker in checkpoint.blockers if blocker.type == 'hard' -%}
      {{ blocker.reason }} ({{ blocker.needs }})
      {% endfor -%}
      Approve to pick the work up. The stage then asks its own questions again.
    who: "{{ requester }}"
    covers: []

  # CI may fail here, but a tool that is missing ends the run before an agent is paid.
  - id: tools
    name: Try the project's tools
    when: position.stage == 'analysis'
    check: {from: vars.ci}
    secrets: "{{ vars.secrets }}"
    covers: []
    on_failure: continue

  - id: recorded
    read: {source: "{{ folder }}/requirement.md", format: text, optional: true}

  - id: changed
    name: "{{ '需求已变更' if in_chinese else 'The requirement has changed' }}"
    when: >-
      position.prd and position.stage != 'analysis' and steps.recorded.outputs is not none
      and steps.recorded.outputs | split != text | split
    gate: hard
    reason: |-
      The work so far, which is at `{{ position.stage }}`, was done for another text:
      {{ (steps.recorded.outputs | trim)[:500] }}
    options: [start over, keep the work]
    who: "{{ requester }}"
    covers: []

  - id: unconfirmed
    when: checkpoint is not none and position.stage != 'analysis'
    for_each:
      items: unconfirmed
      as: blocker
      steps:
        - id: carried
          name: "{{ '检查点中的待确认项' if in_chinese else 'Unconfirmed in the checkpoint' }}"
          gate: soft
          reason: "{{ blocker.reason }}"
          who: "{{ blocker.needs }}"

  - id: requirement
    commit: "REQ-{{ req_id }}: record the requirement"
    write:
      file: "{{ folder }}/requirement.md"
      text: "{{ text | trim }}\n"

  - id: record
    when: checkpoint is not none
    commit: "REQ-{{ req_id }}: record the checkpoint that was picked up"
    write:
      file: "{{ folder }}/picked-up.json"
      text: "{{ checkpoint | tojson(indent=2) }}\n"

  # `position` looks for these words in the next run.
  - id: tracker_behind
    name: "{{ '需求状态未同步' if in_chinese else 'The tracker is not advanced' }}"
    when: vars.tracker.get != '' and (vars.tracker.next == '' or 'tracker' not in run.grants)
    gate: soft
    reason: >-
      Tracker left at {{ steps.tracker.outputs.delivery_stage }}: advancing it needs vars.tracker.next and
      --allow tracker. Until someone moves it, the checkpoint says how far the work is.
    who: "{{ requester }}"

  # Without the PRD, or for another requirement, nothing that came before counts.
  - id: catch_up
    when: position.prd and (steps.changed.status == 'skipped' or steps.changed.choice == 'keep the work')
    use: track.yaml
    with: {to: "{{ vars.stages[position.stage] }}"}

outputs:
  text: text | trim
  title: text | search('[^#\\s][^\\r\\n]{0,59}') or 'untitled'
  stage: position.stage if steps.catch_up.status != 'skipped' else 'analysis'
  kept: kept if steps.catch_up.status != 'skipped' else []
