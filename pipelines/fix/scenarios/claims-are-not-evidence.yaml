description: A coder that claims success while the check fails gets no review, and the run fails
vars: {check: sh test.sh}
files:
  greeting.txt: Helo
  test.sh: grep Hello greeting.txt || { echo "the greeting is $(cat greeting.txt)"; exit 1; }
inputs: {task: Spell the greeting properly}
workers:
  implement: {run: echo "$RUNNER_STEP" > greeting.txt, summary: All tests pass.}
expect:
  exit: 1
  status: failed
  calls: {implement: 3, review: 0}
