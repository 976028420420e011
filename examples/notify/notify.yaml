# Tells a chat channel whenever the run stops: because it is done, has failed, or waits for a person.
#
#   export NOTIFY_URL=…     an incoming webhook that takes {"text": …}
#   runner launch examples/notify/notify.yaml --detach
version: 1
name: notify
description: Run the tests, ask for a release, and say so in a chat.

vars:
  check: make test

# The address lets anyone post, so only the step that lists it gets it, and it is masked in all that is written.
secrets: [NOTIFY_URL]

phases:
  - id: test
    check: {from: vars.check}

  - id: release
    gate: hard
    reason: The tests pass. Release this commit?
    who: the maintainer

# These steps run after each phase, when a gate opens, and whenever the run stops. A failure here stops nothing.
checkpoint:
  - id: chat
    when: run.status != 'running' or 'hard' in run.gates | map(attribute='type') | list
    secrets: [NOTIFY_URL]
    timeout: 30s
    run: curl --fail --silent --show-error --header 'Content-Type:application/json' --data-binary @- "$NOTIFY_URL"
    # The message travels on standard input, so nothing in it can become part of the command.
    stdin: |
      {% set message -%}
      {{ run.id }}: {{ run.status }}
      {% for gate in run.gates -%}
      {{ gate.reason }} ({{ gate.who }}): {{ gate.next }}
      {% endfor -%}
      {% endset -%}
      {{ {"text": message | trim} | tojson }}
