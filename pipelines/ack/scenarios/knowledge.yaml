description: A candidate becomes knowledge only when Test confirms it, its registered verifier passes and a person agrees
project: ../../../examples/ack/project
inputs: {tasks: T-1}
x-candidate: &candidate {scope: [src], trigger: "When $(touch pwned),", evidence: Seen., verification: posix}
workers:
  develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    outputs:
      knowledgeApplied: []
      knowledgeCandidates:
        - {<<: *candidate, name: good, reason: it is agreed.}
        - {<<: *candidate, name: unwanted, reason: it is rejected.}
        - {<<: *candidate, name: unseen, reason: it is untested.}
        - {<<: *candidate, name: free, reason: it is unregistered., verification: touch pwned}
  retest:
    outputs:
      knowledgeChecks:
        - {ref: good, result: holds, evidence: Seen.}
        - {ref: unwanted, result: holds, evidence: Seen.}
        - {ref: unseen, result: untested, evidence: ""}
        - {ref: free, result: holds, evidence: Seen.}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {"candidates[1]/activate": hard, "candidates[2]/activate": hard}
      checkout: {docs/ack/knowledge.yaml: {lacks: pwned}, docs/ack/tasks.yaml: [it is agreed., it is unregistered.]}
  - reject: {gate: "candidates[2]/activate", resume: false}
  - approve: candidates[1]/activate
    expect:
      status: succeeded
      checkout:
        pwned: false
        docs/ack/knowledge.yaml: {contains: ["id: K-3\n    revision: 1\n    status: active", it is agreed.], lacks: [rejected, untested, unregistered]}
      sh: runner validate --strict docs/ack
