# flock with a lint step, a rule of the house, and a security review that each ticket must pass before it is delivered.
version: 1
name: team-flock
extends: flock
vars: {check: npm test, lint: npm run lint}
workers:
  auditor: {tier: deep}
patch:
  - {after: attempt/test, insert: [{id: lint, check: {from: vars.lint}}]}
  - {at: implement, append_prompt: Never add a dependency.}
  - after: attempt/judge
    insert:
      - {id: security, worker: auditor, prompt_file: security.md, diff_from: "{{ steps.build.base }}"}
