# Several reviewers read a pull request side by side, each for one concern. An editor checks their findings against the
# code, and the result is one comment. The run fails if a finding blocks the merge, so it can serve as a check in CI.
#
#   git switch BRANCH
#   runner launch examples/pr-review/pr-review.yaml -i pr=123 -i since="$(git merge-base main HEAD)" --allow comment
version: 1
name: pr-review
description: Review a pull request from several sides, and write one comment.

inputs:
  pr: {type: int, description: The number of the pull request}
  since: {description: The commit where its branch began}

vars:
  concerns:
    correctness: wrong results, unhandled errors, and callers that break
    security: unchecked input, missing authorization, and leaked secrets
    tests: behaviour that no test covers, and tests that cannot fail

let:
  reported: steps.reviews.items | map(attribute='steps.review.outputs.findings') | flatten
  confirmed: steps.edit.outputs.findings or []
  blockers: {each: finding, in: confirmed, where: finding.blocks_merge}

workers:
  reviewer: {tier: standard}
  editor: {tier: deep}

phases:
  - id: reviews
    for_each:
      items: vars.concerns | list
      as: concern
      steps:
        - id: review
          worker: reviewer
          prompt: |
            Review this pull request only for {{ vars.concerns[concern] }}. Read the code around the change.
            List each defect under `findings`, and leave matters of taste out. Answer `ok` whatever you find.
          diff_from: "{{ inputs.since }}"
          outputs: &findings
            findings: [{file: string, line: int, problem: string, blocks_merge: bool}]

  - id: edit
    when: reported | any
    worker: editor
    prompt: |
      Reviewers reported these findings. Check each against the code. Drop those that are wrong, merge those that say the
      same, and list the rest under `findings`, the gravest first. Answer `ok` whatever you find.

      {{ reported | tojson(indent=2) }}
    diff_from: "{{ inputs.since }}"
    outputs: *findings

  - id: comment
    publish:
      comment:
        id: "{{ inputs.pr }}"
        body: |
          Reviewed {{ run.base[:10] }} for {{ vars.concerns | join(', ') }}.
          {% for finding in confirmed %}
          - {{ '**Blocks the merge.** ' if finding.blocks_merge else '' }}{{ finding.file | markdown }}:{{ finding.line }}: {{ finding.problem | markdown }}
          {%- else %}
          Nothing was found.
          {%- endfor %}

  - id: verdict
    name: No finding blocks the merge
    assert: not blockers | any
    message: "{{ blockers | join('; ', attribute='problem') }}"

outputs:
  findings: confirmed
