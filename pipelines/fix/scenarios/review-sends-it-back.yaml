description: What the reviewer finds goes to the coder, and to the next review
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
workers:
  implement:
    - write: {greeting.txt: Hello, debug.log: left over}
    - write: {debug.log: null}
  review:
    - {status: failed, summary: debug.log does not belong here., outputs: {concerns: []}}
    - {outputs: {concerns: [Only English is greeted.]}}
expect:
  status: succeeded
  steps: {review: {outputs: {concerns: [Only English is greeted.]}}}
  prompts: {implement#2: debug.log does not belong here., review#2: debug.log does not belong here.}
  branch: {greeting.txt: Hello, debug.log: false}
