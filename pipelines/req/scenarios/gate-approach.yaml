description: Hard gate. A rejection's note goes back to the author, and the person's choice reaches the PRD
extends: two-stops.yaml
workers:
  discuss:
    run: echo "Approach of $RUNNER_STEP" > docs/req/7/discussion.md
    outputs: {options: [inline, template], conclusions: Two ways., grounds: The code.}
actions:
  - launch: {}
    expect: {exit: 3, gates: {approach: {next: --choose inline}}, calls: {specify: 0}}
  - resume: []
    expect: {exit: 3, gates: {approach: hard}, calls: {discuss: 1, specify: 0}}
  - reject: {gate: approach, note: Think of other languages.}
    expect: {exit: 3, gates: {approach: hard}, prompts: {discuss#2: Think of other languages.}, calls: {specify: 0}}
  - approve: {gate: approach, choose: template, note: Keep it short.}
    expect: {exit: 3, gates: {prd: hard}, prompts: {specify: [template, Keep it short.]}}
