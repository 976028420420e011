description: A failed check goes back to the coder, on a stronger model, and the branch gets one commit
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
uncommitted: {notes.txt: Mine}
workers:
  implement:
    - {write: {greeting.txt: Hallo}, summary: All tests pass.}
    - {write: {greeting.txt: Hello}, summary: A letter was missing.}
  review: {summary: It is spelt right., outputs: {concerns: []}}
expect:
  status: succeeded
  steps: {baseline: failed, "build[1]/test": failed, "build[2]/test": ok}
  calls: {implement: 2, review: 1}
  models: {implement: [standard, deep], review: [deep]}
  prompts:
    implement#1: [Spell the greeting properly, the greeting is Helo, sh test.sh]
    implement#2: {contains: [Round 2 of 3, the greeting is Hallo], lacks: the greeting is Helo}
    review: {contains: [-Helo, +Hello, A letter was missing., failed before it], lacks: +Hallo}
  commits: {is: "Spell the greeting properly\n\nA letter was missing."}
  branch: {greeting.txt: {is: Hello}, notes.txt: false}
  checkout: {greeting.txt: {is: Helo}, notes.txt: Mine}
