version: 1
name: recover
description: Finds where a requirement stands, from the tracker and the checkpoint. It runs no command that it finds.
inherit: true

inputs:
  req: {type: map}
  text: {type: string}

phases:
  # Read here and not from `data`, so that the run remembers what it found after it has rewritten the file.
  - id: found
    read: {source: ".ai-proj/req-{{ inputs.req.id }}.state.json", format: req, from: checkout, optional: true}

  - id: tracker
    when: vars.tracker.get != ''
    run: {from: vars.tracker.get}
    secrets: "{{ vars.tracker.secrets }}"
    env: {REQ_ID: "{{ inputs.req.id }}"}
    outputs:
      delivery_stage: analysis|design|dev|review|integration|testing|staging|released
      description: string

  - id: position
    name: Settle the stage, and see which documents are there
    run: |
      checkpoint=$(cat)
      mentions() { printf %s "$checkpoint" | grep -qF "$1"; }

      # The tracker wins, unless it still stands where a run left it that was not allowed to advance it.
      if [ -n "$TRACKER" ] && ! mentions "Tracker left at $TRACKER:"; then STAGE=$TRACKER; fi

      # A document may live in the tracker. One that the checkpoint names must be here.
      has() {
        if [ -s "$FOLDER/$1" ] || { [ "$STAGE" = "$TRACKER" ] && ! mentions "$FOLDER/$1"; }; then echo true; else echo false; fi
      }

      # A report holds if it is about this code, and lists nothing open that a person has not let pass.
      holds() {
        if [ ! -s "$FOLDER/$1" ] || [ "$STAGE" = released ]; then has "$1"; return; fi
        if head -n 1 "$FOLDER/$1" | grep -q ': [1-9][0-9]*$' && ! grep -qs "^## .* ($2)\$" "$FOLDER/notes.md"; then echo false; return; fi
        git diff --quiet "$(git log -1 --format=%H -- "$FOLDER/$1")" HEAD -- . ":!$DOCS" ':!.ai-proj' && echo true || echo false
      }
      printf '{"stage": "%s", "prd": %s, "design": %s, "review": %s, "test_report": %s}\n' \
        "$STAGE" "$(has prd.md)" "$(has design.md)" "$(holds review.md review)" "$(holds test-report.md testing)"
    env:
      STAGE: "{{ steps.found.outputs.stage if steps.found.outputs else 'analysis' }}"
      TRACKER: "{{ steps.tracker.outputs.delivery_stage }}"
      FOLDER: "{{ inputs.req.folder }}"
      DOCS: "{{ vars.docs }}"
    stdin: "{{ steps.found.outputs }}"
    outputs: {stage: string, prd: bool, design: bool, review: bool, test_report: bool}

  - id: blocker
    name: "{{ '检查点中的 hard 门禁' if inputs.req.zh else 'A hard blocker in the checkpoint' }}"
    # The tracker decides the stage, but only a person clears a blocker.
    when: steps.found.outputs is not none and 'hard' in steps.found.outputs.blockers | map(attribute='type')
    gate: hard
    reason: |-
      {% for blocker in steps.found.outputs.blockers if blocker.type == 'hard' -%}
      {{ blocker.reason }} ({{ blocker.needs }})
      {% endfor -%}
      Approve to pick the work up. The stage then asks its own questions again.
    who: "{{ '用户' if inputs.req.zh else 'the requester' }}"
    covers: []

  # CI may fail here, but a tool that is missing ends the run before an agent is paid.
  - id: tools
    name: Try the project's tools
    when: steps.position.outputs.stage == 'analysis'
    check: {from: vars.ci}
    secrets: "{{ vars.secrets }}"
    covers: []
    on_failure: continue

  - id: recorded
    read: {source: "{{ inputs.req.folder }}/requirement.md", format: text, optional: true}

  - id: changed
    name: "{{ '需求已变更' if inputs.req.zh else 'The requirement has changed' }}"
    when: >-
      steps.position.outputs.prd and steps.position.outputs.stage != 'analysis' and steps.recorded.outputs is not none
      and steps.recorded.outputs | split != (inputs.text or steps.tracker.outputs.description) | split
    gate: hard
    reason: |-
      The work so far, which is at `{{ steps.position.outputs.stage }}`, was done for another text:
      {{ (steps.recorded.outputs | trim)[:500] }}
    options: [start over, keep the work]
    who: "{{ '用户' if inputs.req.zh else 'the requester' }}"
    covers: []

  - id: unconfirmed
    when: steps.found.outputs is not none and steps.position.outputs.stage != 'analysis'
    for_each:
      items: steps.found.outputs.blockers | selectattr('type', '==', 'soft') | rejectattr('reason', 'search', '^Tracker left') | list
      as: blocker
      steps:
        - id: carried
          name: "{{ '检查点中的待确认项' if inputs.req.zh else 'Unconfirmed in the checkpoint' }}"
          gate: soft
          reason: "{{ blocker.reason }}"
          who: "{{ blocker.needs }}"

  - id: requirement
    commit: "REQ-{{ inputs.req.id }}: record the requirement"
    write:
      file: "{{ inputs.req.folder }}/requirement.md"
      text: "{{ (inputs.text or steps.tracker.outputs.description) | trim }}\n"

  - id: record
    when: steps.found.outputs is not none
    commit: "REQ-{{ inputs.req.id }}: record the checkpoint that was picked up"
    write:
      file: "{{ inputs.req.folder }}/picked-up.json"
      text: "{{ steps.found.outputs | tojson(indent=2) }}\n"

  # `position` looks for these words in the next run.
  - id: tracker_behind
    name: "{{ '需求状态未同步' if inputs.req.zh else 'The tracker is not advanced' }}"
    when: vars.tracker.get != '' and (vars.tracker.next == '' or 'tracker' not in run.grants)
    gate: soft
    reason: >-
      Tracker left at {{ steps.tracker.outputs.delivery_stage }}: advancing it needs vars.tracker.next and
      --allow tracker. Until someone moves it, the checkpoint says how far the work is.
    who: "{{ '用户' if inputs.req.zh else 'the requester' }}"

  # Without the PRD, or for another requirement, nothing that came before counts.
  - id: catch_up
    when: steps.position.outputs.prd and (steps.changed.status == 'skipped' or steps.changed.choice == 'keep the work')
    use: track.yaml
    with: {req: "{{ inputs.req }}", to: "{{ vars.stages[steps.position.outputs.stage] }}"}

outputs:
  text: (inputs.text or steps.tracker.outputs.description) | trim
  title: (inputs.text or steps.tracker.outputs.description) | search('[^#\\s][^\\r\\n]{0,59}') or 'untitled'
  stage: steps.position.outputs.stage if steps.catch_up.status != 'skipped' else 'analysis'
  # The stages that were finished before this run and still have their document. All of them rest on the PRD.
  kept: |-
    (vars.stages | list)[:vars.stages[steps.position.outputs.stage]] | reject('in', [
      '' if steps.position.outputs.design else 'design',
      '' if steps.position.outputs.review else 'review',
      '' if steps.position.outputs.test_report else 'testing',
    ]) | list if steps.catch_up.status != 'skipped' else []
