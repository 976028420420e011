description: Deployed is not done. A failed smoke test is diagnosed, mended, checked and deployed again
extends: anti-pattern-redoing-passed-stages.yaml
files: {app.txt: bad logs}
workers:
  diagnose: {summary: app.txt logs an error., outputs: {cause: code, same_as_before: false}}
expect:
  status: succeeded
  steps: {"rounds[1]/logs": failed, "rounds[2]/logs": ok}
  prompts: {diagnose: bad logs, code: [bad logs, app.txt logs an error.]}
  programs: {deploy: 2}
  checkout: {.ai-proj/req-7.state.json: {lacks: '"fail"'}}
