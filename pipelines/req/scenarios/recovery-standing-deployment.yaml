description: A new run deploys again only if the code differs from what staging verified
extends: two-stops.yaml
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - {approve: prd, expect: {status: succeeded}}
  - edit: {run: git merge --ff-only "$BRANCH"}
  - launch: {}
    expect: {status: succeeded, programs: {deploy: 1, smoke: 8}, calls: {"*": 7}}
  - commit: {branch: main, write: {app.txt: Hello again}}
  - launch: {}
    expect: {status: succeeded, programs: {deploy: 2}, state: {staging: Hello again}}
