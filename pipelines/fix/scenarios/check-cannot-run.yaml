description: A check that cannot run is found before an agent is paid
vars: {check: no-such-tool test}
inputs: {task: Spell the greeting properly}
expect:
  exit: 1
  steps: {baseline: error}
  calls: {implement: 0}
  output: no-such-tool
