description: Hard gate. A change of scope waits for a person, and one that is approved is recorded
extends: two-stops.yaml
workers:
  code:
    - outputs: {scope_change: Add a login to learn the name.}
    - outputs: {scope_change: Ask for the name in a form.}
    - {write: {app.txt: Hello NAME}, outputs: {scope_change: ""}}
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect: {exit: 3, gates: {scope: {type: hard, reason: Add a login}}, steps: {ci: absent}}
  - reject: {gate: scope, note: No logins.}
    expect: {exit: 3, gates: {scope: {reason: in a form}}, prompts: {code: No logins.}}
  - approve: {gate: scope, note: One field only.}
    expect:
      status: succeeded
      prompts: {code: [Ask for the name in a form., One field only.]}
      branch: {docs/req/7/notes.md: {contains: [in a form, One field only.], lacks: Add a login}}
