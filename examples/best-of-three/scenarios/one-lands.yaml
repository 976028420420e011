description: One attempt fails the check, the judge picks the second of the other two, and the run succeeds
vars: {check: sh test.sh}
inputs: {task: Greet properly}
files:
  test.sh: "! grep -qs Helo greeting.txt"
workers:
  attempts[claude_standard]/implement: {write: {greeting.txt: Helo}, summary: Greet quickly}
  attempts[claude_deep]/implement: {write: {greeting.txt: Hello}, summary: Greet briefly}
  attempts[codex_deep]/implement: {write: {greeting.txt: "Hello, world"}, summary: Greet the world}
  judge:
    - {outputs: {best: 3}}
    - {summary: The second names whom it greets, outputs: {best: 2}}
expect:
  status: succeeded
  prompts: {judge#1: {contains: 2. git diff, lacks: [3. git diff, codex]}, judge#2: Give a number from 1 to 2}
  branch: {greeting.txt: "Hello, world"}
  commits: {contains: Greet the world, lacks: [briefly, quickly]}
