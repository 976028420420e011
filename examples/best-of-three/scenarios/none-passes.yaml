description: When no attempt passes, the run fails and no judge is paid
vars: {check: test ! -e greeting.txt}
inputs: {task: Greet properly}
workers:
  implement: {write: {greeting.txt: Helo}, summary: Greet}
expect:
  exit: 1
  calls: {implement: 3, judge: 0}
  commits: 0
