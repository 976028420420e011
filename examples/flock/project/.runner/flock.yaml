version: 1
name: flock
extends: flock
vars:
  check: sh test.sh
  regenerate:
    - {paths: [COMMANDS.md], run: sh index.sh}
