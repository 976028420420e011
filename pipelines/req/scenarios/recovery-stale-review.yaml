description: A review that lists a defect, or that is older than the code, is done again
extends: two-stops.yaml
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - {approve: prd, expect: {status: succeeded, calls: {review: 1, assess: 1}}}
  - edit: {run: git merge --ff-only "$BRANCH"}
  - commit: {branch: main, write: {docs/req/7/review.md: "Open defects: 1\n"}}
  - launch: {}
    expect: {status: succeeded, calls: {review: 2, assess: 1}}
  - edit: {run: git merge --ff-only "$BRANCH"}
  - commit: {branch: main, write: {app.txt: Hello again}}
  - launch: {}
    expect: {status: succeeded, calls: {review: 3, assess: 2}}
