description: A checkpoint whose PRD is gone does not get past the approvals
extends: anti-pattern-redoing-passed-stages.yaml
files: {docs/req/7/prd.md: ""}
expect:
  exit: 3
  gates: {approach: hard}
  checkout: {.ai-proj/req-7.state.json: {contains: '"stage": "analysis"', lacks: "PR #123"}}
