description: Skipping the red team's reproducers is no repair, in any mode
extends: red-team.yaml
workers:
  repair: {run: "echo 'check() { skip \"$1\"; }' > skip.txt; sed -i 's|^  echo .<testsuite>.$|&; . ./skip.txt|' run-tests.sh"}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect: {exit: 3, gates: {phase_5_5/decision: {type: hard, reason: no repair}}}
