description: A real bug is mended in two rounds. The first attempt claims success, and the check knows better.
pipeline: fix
project: project
inputs: {task: Make latest.sh rank 1.10.0 above 1.9.0}

workers:
  implement:
    - write:
        latest.sh: |
          #!/bin/sh
          # Prints the latest of the versions on standard input, one a line.
          sort -t . -k 1,1n -k 2,2n | tail -n 1
      summary: The major and minor versions now sort as numbers. All tests pass.
    - write:
        latest.sh: |
          #!/bin/sh
          # Prints the latest of the versions on standard input, one a line.
          sort -t . -k 1,1n -k 2,2n -k 3,3n | tail -n 1
      summary: Versions were sorted as text, which puts 9 after 10. All three parts now sort as numbers.
  review:
    summary: Each part is compared as a number, and the tests cover all three.
    outputs: {concerns: [A pre-release such as 1.0.0-rc1 still ranks above 1.0.0.]}

actions:
  - say: Read the plan, then launch exactly that plan by its fingerprint.
    launch: {}
    expect:
      status: succeeded
      steps: {baseline: failed, "build[1]/test": failed, "build[2]/test": ok}
      prompts: {implement#2: "1.2.10 1.2.9 -> 1.2.9, expected 1.2.10"}
      branch: {latest.sh: "-k 3,3n"}
      checkout: {latest.sh: sort | tail}
      commits: 1
