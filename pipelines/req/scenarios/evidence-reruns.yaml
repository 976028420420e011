description: The checkpoint's commands run as written in the checkout, which has neither the run's work nor its set-up
extends: two-stops.yaml
vars: {ci: test -e .installed && grep -q NAME app.txt && test -n "$CI_TOKEN", secrets: [CI_TOKEN], staging: {deploy: ""}}
extend: {setup: {run: touch .installed}}
env: {CI_TOKEN: a-token-for-ci}
files: {.gitignore: .installed}
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect:
      exit: 3
      gates: {no_convention: hard}
      sh: |
        sed -n 's/^ *"command": "\(.*\)",$/\1/p' .ai-proj/req-7.state.json | sed 's/\\\(.\)/\1/g' > "$STATE/commands"
        grep -q 'grep -q NAME' "$STATE/commands"
        CI_TOKEN=any sh -e "$STATE/commands"
