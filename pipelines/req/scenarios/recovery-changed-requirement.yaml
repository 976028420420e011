description: Work that was done for another text is not passed off as this requirement's
extends: two-stops.yaml
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - {approve: prd, expect: {status: succeeded}}
  - edit: {run: git merge --ff-only "$BRANCH"}
  - launch: {inputs: {requirement: Say goodbye instead}}
    expect: {exit: 3, gates: {changed: {type: hard, reason: another text}}}
  - approve: {gate: changed, choose: start over}
    expect: {exit: 3, gates: {approach: hard}, calls: {discuss: 2}}
