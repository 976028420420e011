description: A mend that rests on a file which git ignores is not verified, because the branch would lack that file
vars: {check: sh test.sh}
files: {.gitignore: lib/, test.sh: test -e src/lib/util.sh}
inputs: {task: Add the helper}
workers:
  implement:
    - {write: {src/lib/util.sh: "true", src/main.sh: . src/lib/util.sh}}
    - {write: {.gitignore: /lib/}}
  review: {outputs: {concerns: []}}
expect:
  steps: {"build[1]/test": failed, "build[2]/test": ok}
  prompts: {implement#2: a file that git ignores}
  branch: {src/lib/util.sh: true}
