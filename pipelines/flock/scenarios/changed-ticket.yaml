description: The tickets are part of the fingerprint
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-till.md: "# Till\nBlocked by: 01\nStatus: ready-for-agent\n\n- [ ] Till works\n"
actions:
  - plan: {}
    expect: {output: 02 Till (after 01}
  - edit: {write: {.scratch/shop/issues/02-till.md: "Status: ready-for-agent\n- [ ] It takes cards"}}
  - launch: {}
    expect: {exit: 4, calls: {size: 0}}
