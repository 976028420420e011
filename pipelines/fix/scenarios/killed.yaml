description: After a kill in the middle of a worker, its edits are kept and finished steps are not run again
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
workers:
  implement:
    - {write: {greeting.txt: Hello}, kill: true}
    - run: grep Hello greeting.txt
  review:
    - {kill: true}
    - {outputs: {concerns: []}}
actions:
  - launch: {}
    expect: {exit: 137, status: interrupted}
  - resume: []
    expect: {exit: 137, calls: {implement: 2, review: 1}}
  - resume: []
    expect: {status: succeeded, calls: {implement: 2, review: 2}, branch: {greeting.txt: Hello}}
