description: A grant that is given on resume brings the tracker up to date
extends: tracker.yaml
allow: [staging]
actions:
  - edit: {run: echo analysis > "$STATE/stage"}
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - {approve: prd, expect: {status: succeeded}}
  - resume: [--allow, tracker]
    expect:
      status: succeeded
      calls: {discuss: 1, code: 1}
      programs: {deploy: 1}
      state: {advances: {is: "design\ndev\nreview\nintegration\ntesting\nstaging"}, notes: 讨论结论}
