description: Three tasks on an ACK board. One passes at once, one in its second round, and one ends as leftover.
pipeline: ack
project: project
inputs: {workspace: worktree}

x-nothing-new: &nothing-new {knowledgeApplied: [K-1@2], knowledgeCandidates: []}

workers:
  work[T-1]/develop:
    run: |
      sed "s/{ cat; }/{ tr '[:upper:]' '[:lower:]'; }/" src/words.sh > words && mv words src/words.sh
    summary: Capitals are folded with tr.
    outputs: *nothing-new
  work[T-2]/develop:
    - run: |
        sed "s|{ tr ' ' '-'; }|{ sed 's/[^a-z0-9][^a-z0-9]*/-/g'; }|" src/words.sh > words && mv words src/words.sh
      summary: A run of punctuation becomes one dash.
      outputs: *nothing-new
    - run: |
        sed "s|/-/g'|/-/g; s/^-//; s/-\$//'|" src/words.sh > words && mv words src/words.sh
      summary: A run of punctuation becomes one dash, and none is left at either end.
      outputs:
        knowledgeApplied: [K-1@2]
        knowledgeCandidates:
          - name: edges
            scope: [src/words.sh]
            trigger: When a filter replaces characters,
            reason: test it at both ends of the title too.
            evidence: '"why not?" gave why-not- in round 1.'
            verification: ""
  work[T-3]/develop:
    run: echo '# Pinyin needs a table of readings.' >> src/words.sh
    summary: Chinese titles work now.
    outputs: *nothing-new
  retest:
    summary: I saw every signal.
    outputs: {knowledgeChecks: [{ref: K-1@2, result: holds, evidence: It runs under dash.}]}
  judge:
    summary: The black-box cases cover each signal, and they ran and passed.

actions:
  - say: Check the three files of docs/ack.
    runner: [validate, docs/ack]
  - say: Read the plan and launch it by its fingerprint. Every worker claims success; only the checks decide.
    launch: {}
    expect:
      exit: 5
      steps: {"work[T-1]": ok, "work[T-2]/rounds[1]/blackbox": failed, "work[T-2]": ok, "work[T-3]": failed}
      calls: {"work[T-1]/develop": 1, "work[T-2]/develop": 2, "work[T-3]/develop": 3, judge: 2}
      prompts: {"work[T-2]/develop": {contains: ["why-not-, expected why-not", K-1@2], lacks: [K-1@1, K-2]}}
      branch: {src/words.sh: {contains: "s/^-//", lacks: Pinyin}}
      commits: 2
      # The board's only changed lines are the three statuses and the empty list of receipts.
      sh: |
        test "$(git status --porcelain)" = " M docs/ack/tasks.yaml"
        test "$(git diff | grep '^-[^-]' | grep -vc 'status: open\|workerReceipts: \[\]')" = 0
        test "$(grep -c '^  - receiptId:' docs/ack/tasks.yaml)" = 14
      checkout:
        docs/ack/tasks.yaml: ["status: done  # links with & break in chat", "status: leftover", "rescueRef: refs/", "name: edges"]
        docs/ack/knowledge.yaml: {lacks: edges}
  - say: The board now holds the outcomes, their evidence and a receipt for every worker, and is still valid.
    runner: [validate, --strict, docs/ack]
