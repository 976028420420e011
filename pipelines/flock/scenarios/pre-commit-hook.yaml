description: Staged changes that the repository's hook refuses go back to the implementer
extends: commit-hook.yaml
files:
  hooks/pre-commit: |
    #!/bin/sh
    ! git diff --cached | grep DEBUG
workers:
  implement:
    - {write: {basket: DEBUG on, tests/basket.sh: test -f basket}, outputs: {commit_message: "feat: add the basket"}}
    - {write: {basket: quiet}, outputs: {commit_message: "feat: add the basket"}}
actions:
  - edit: {run: git config core.hooksPath hooks}
  - launch: {}
    expect:
      prompts: {implement: +DEBUG on}
      commits: 1
      branch: {basket: quiet}
