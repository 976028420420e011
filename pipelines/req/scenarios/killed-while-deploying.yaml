description: A deployment that was cut off may have had its effect, so a person says whether to repeat it
extends: anti-pattern-redoing-passed-stages.yaml
programs:
  deploy: |
    cp app.txt "$STATE/$1"
    kill-runner
actions:
  - launch: {}
    expect: {exit: 137}
  - resume: []
    expect: {exit: 3, steps: {deploy: indeterminate}, programs: {deploy: 1}}
  - resume: [--done, "staging/stage/work/rounds[1]/rollout/permitted/deploy"]
    expect: {status: succeeded, programs: {deploy: 1, smoke: 4}}
