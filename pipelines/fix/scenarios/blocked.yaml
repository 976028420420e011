description: A coder's question parks the run, and the answer reaches it
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
workers:
  implement:
    - {status: blocked, summary: "In which language?"}
    - write: {greeting.txt: Hello}
  review: {outputs: {concerns: []}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {implement: {type: hard, reason: "In which language?"}}}
  - approve: {gate: implement, note: In English.}
    expect: {status: succeeded, prompts: {implement: In English.}, steps: {"build[2]/implement": absent}}
