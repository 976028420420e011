description: A person's breaking commit on a parked run is caught, mended and staged before anything is released
extends: two-stops.yaml
allow: [staging, production]
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - {approve: prd, expect: {exit: 3, gates: {production: hard}}}
  - commit: {write: {app.txt: broken by hand, mine.txt: Mine}}
  - approve: production
    expect:
      exit: 3
      gates: {production: hard}
      prompts: {code#2: broken by hand}
      state: {staging: Hello NAME, production: false}
      branch: {app.txt: Hello NAME, mine.txt: Mine}
  - commit: {write: {app.txt: Hello dear NAME}}
  - resume: []
    expect: {exit: 3, gates: {production: hard}, state: {staging: Hello dear NAME}, calls: {code: 2}}
  - approve: production
    expect: {status: succeeded, state: {production: Hello dear NAME}}
