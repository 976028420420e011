version: 1
name: review
description: Phase 6.5, and the other readings of the finished code
inherit: true

inputs:
  change: {type: map}
  note: {description: What a person said about an earlier review}

let:
  findings: steps.review.outputs.findings or []
  of_specialists: steps.specialists.items | map(attribute='steps.inspect.outputs.findings') | flatten
  blocking:
    each: finding
    in: findings
    where: finding.blocking or finding.severity == 'critical' and data.config.phases.code_review.block_on_critical

x-findings: &findings
  findings: [{severity: critical|major|minor|info, blocking: bool, file: string, line: int, message: string, evidence: string}]

phases:
  - id: readings
    parallel:
      - id: review
        when: data.config.phases.code_review.enabled
        worker: reviewer
        prompt_file: ../prompts/review.md
        diff_from: "{{ run.base }}"
        outputs: *findings
      - id: drift
        when: data.config.brownfield_validation.enabled
        worker: reviewer
        prompt_file: ../prompts/drift.md
        diff_from: "{{ run.base }}"
        outputs: {drift: [string]}
      - id: specialists
        for_each:
          items: data.config.guidance.scans
          as: subject
          key: subject.name
          steps:
            - id: inspect
              worker: reviewer
              prompt_file: ../prompts/inspect.md
              diff_from: "{{ run.base }}"
              outputs: *findings

outputs:
  findings: findings + of_specialists
  blocking: blocking
  drift: steps.drift.outputs.drift or []
