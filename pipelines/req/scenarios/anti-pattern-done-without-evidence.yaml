description: A stage that only says that it is done does not pass, and leaves no passing evidence
extends: two-stops.yaml
vars: {rounds: 2}
workers:
  design:
    - summary: The design is complete.
    - summary: It really is.
    - write: {docs/req/7/design.md: Change app.txt.}
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect:
      exit: 1
      calls: {design: 2, code: 0}
      checkout: {.ai-proj/req-7.state.json: {matches: '(?s)"stage": "design",\s+"updated_at".*design.md.\)",\s+"result": "fail"'}}
  - say: The checkpoint's next command really goes on.
    edit:
      run: |
        eval "$(sed -n 's/^ *"next_command": "\(.*\)",$/\1/p' .ai-proj/req-7.state.json)"
    expect: {status: succeeded, calls: {specify: 1, design: 3}}
