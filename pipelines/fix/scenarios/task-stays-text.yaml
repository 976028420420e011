description: Quotes, shell and template syntax in a task stay text
vars: {check: "true"}
inputs:
  task: &task Print "it's $(touch owned)" and {{ 7*7 }} 你好
workers:
  implement: {write: {greeting.txt: Hello}}
  review: {outputs: {concerns: []}}
expect:
  prompts: {implement: *task, review: *task}
  commits: *task
  branch: {owned: false}
