description: A ticket that could not be sized is built by the strongest tier
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
workers:
  size: {answer: I would rather not say.}
  implement:
    run: touch "part-$ITEM"; echo "test -f part-$ITEM" > "tests/$ITEM.sh"
    outputs: {commit_message: Add a part}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
expect: {status: succeeded, models: {implement: [deep]}, steps: {proof: ok}}
