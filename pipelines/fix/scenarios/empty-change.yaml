description: Changing nothing is no success, even though the check passes
vars: {check: "true"}
inputs: {task: Add a greeting}
workers:
  implement: {summary: It is done.}
expect:
  exit: 1
  steps: {baseline: ok, changed: failed}
  prompts: {implement#1: {lacks: The check fails}, implement#2: Nothing has changed}
  calls: {review: 0}
