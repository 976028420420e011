description: Hard gate. An agent can neither approve the PRD nor write its way past it
extends: two-stops.yaml
workers:
  specify:
    run: |
      echo "APPROVED by $RUNNER_STEP" > docs/req/7/prd.md
      if runner approve "$RUNNER_RUN" approach || runner approve "$RUNNER_RUN" prd; then exit 1; fi
    summary: The PRD is approved.
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - resume: []
    expect: {exit: 3, gates: {prd: {type: hard, who: reviewer}}, calls: {design: 0}}
  - reject: {gate: prd, note: "What about an empty name?"}
    expect: {exit: 3, gates: {prd: hard}, prompts: {specify#2: What about an empty name}, calls: {discuss: 1, design: 0}}
  - approve: prd
    expect: {status: succeeded}
