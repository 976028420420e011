description: An open decision parks its ticket and the dependants, and the answer reaches the implementer
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-till.md: "# Till\nBlocked by: 01\nStatus: ready-for-agent\n\n- [ ] Till works\n"
  .scratch/shop/issues/03-door.md: "# Door\nStatus: ready-for-agent\n\n- [ ] Door works\n"
workers:
  triage[01]/size: {summary: "Wicker or wire?", outputs: {ready: false, tier: fast, files: [], needs_tests: true}}
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    run: touch "part-$ITEM"; echo "test -f part-$ITEM" > "tests/$ITEM.sh"
    outputs: {commit_message: Add a part}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
actions:
  - launch: {inputs: {deliver: integration}}
    expect: {exit: 3, gates: {undecided: {type: hard, reason: "Wicker or wire?"}}, calls: {implement: 1}, commits: 1}
  - approve: {gate: undecided, note: Wicker.}
    expect: {status: succeeded, prompts: {"build[01]/implement": Wicker.}, calls: {size: 3, implement: 3}, commits: 3}
