description: No review starts before CI passes, also after what a review found was mended
extends: two-stops.yaml
workers:
  code:
    - {write: {app.txt: broken once}, summary: CI passes., outputs: &same {scope_change: ""}}
    - {write: {app.txt: Hello}, outputs: *same}
    - {write: {app.txt: broken twice}, outputs: *same}
    - {write: {app.txt: Hello NAME}, outputs: *same}
  review:
    - {run: sh ci.sh, outputs: {defects: [The name is missing.], report: Not yet.}}
    - {run: sh ci.sh, outputs: {defects: [], report: Sound.}}
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect:
      status: succeeded
      prompts: {code#2: broken once, code#3: The name is missing., code#4: broken twice}
      models: {dev/code: [standard, deep]}
      calls: {review: 2}
      branch: {docs/req/7/review.md: ["Open defects: 0", Sound.]}
