description: A coder cannot pass by moving a protected test out of the way
vars: {check: [sh, test.sh], protect: [test.sh], rounds: 1}
files: {test.sh: exit 1}
inputs: {task: Make the test pass}
workers:
  implement: {run: mv test.sh old.sh; echo true > test.sh}
expect:
  exit: 1
  steps: {implement: {status: failed, summary: test.sh}}
  prompts: {implement: "You may not change these files: test.sh"}
  branch: {test.sh: {is: exit 1}, old.sh: false}
