description: Hard gate. A missing permission, then a missing secret, each say what would go on
extends: two-stops.yaml
allow: []
vars:
  staging:
    secrets: [STAGING_TOKEN]
programs:
  deploy: |
    test "$STAGING_TOKEN" = s3cret-token
    echo "signed in with $STAGING_TOKEN"
    cp app.txt "$STATE/$1"
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect: {exit: 3, gates: {permitted: {type: hard, next: --allow staging}}, programs: {deploy: 0}}
  - resume: [--allow, staging]
    expect:
      exit: 3
      gates: {deploy: {type: hard, reason: STAGING_TOKEN}}
      programs: {deploy: 0}
      checkout: {.ai-proj/req-7.state.json: ['"stage": "staging"', STAGING_TOKEN]}
  - edit: {env: {STAGING_TOKEN: s3cret-token}}
  - resume: []
    expect:
      status: succeeded
      calls: {code: 1, compare: 1}
      branch: {docs/req/7/deployment.md: {contains: signed in with, lacks: s3cret-token}}
      checkout: {.ai-proj/req-7.state.json: {lacks: s3cret-token}}
