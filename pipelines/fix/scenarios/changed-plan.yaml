description: A plan that changed after it was read starts nothing
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
actions:
  - plan: {}
    expect: {output: sh test.sh}
  - edit: {vars: {check: "true"}}
  - launch: {}
    expect: {exit: 4, output: check, calls: {implement: 0}}
