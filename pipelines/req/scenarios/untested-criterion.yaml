description: A criterion that no test proves goes back to the coder
extends: anti-pattern-redoing-passed-stages.yaml
workers:
  assess:
    - outputs: {gaps: [AC2 has no test.], report: Not yet.}
    - outputs: {gaps: [], report: All proven.}
expect:
  status: succeeded
  prompts: {code: AC2 has no test.}
  branch: {docs/req/7/test-report.md: All proven.}
