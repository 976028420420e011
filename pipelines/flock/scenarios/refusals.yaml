description: The plan refuses what could not be delivered or routed
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
remote: [main]
actions:
  - plan: {inputs: {deliver: pr}, allow: [push]}
    expect: {exit: 2, output: "--allow push,pr"}
  - plan: {inputs: {tiers: "07=deep"}}
    expect: {exit: 2, output: not in the backlog}
  - plan: {inputs: {tier: enormous}}
    expect: {exit: 2, output: enormous}
  - edit: {write: {.scratch/shop/issues/01-basket.md: "Status: simmering"}}
  - plan: {}
    expect: {exit: 2, output: [No ticket, simmering]}
