description: The same failure twice stops at once, with rounds to spare, if its cause needs a person
extends: anti-pattern-redoing-passed-stages.yaml
vars: {rounds: 6}
programs:
  smoke: test -f "$STATE/unlocked" || { echo "403 from the gateway"; exit 1; }
workers:
  diagnose:
    - {outputs: {cause: permission, same_as_before: false}}
    - {summary: Operations must let us through the gateway., outputs: {cause: permission, same_as_before: true}}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {stuck: {reason: [Operations must, 403 from the gateway]}}
      programs: {deploy: 2}
      calls: {code: 0}
      checkout: {.ai-proj/req-7.state.json: 403 from the gateway}
  - edit: {run: touch "$STATE/unlocked"}
  - approve: stuck
    expect: {status: succeeded, programs: {deploy: 3}}
