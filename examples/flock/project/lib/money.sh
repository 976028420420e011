# Amounts are whole cents everywhere but in the ledger and on the screen.

# Reads an amount with two decimals.
to_cents() {
  echo $((${1%.*} * 100 + 1${1#*.} - 100))
}

# Reads the ledger, and gives each expense as its category and its cents.
expenses() {
  while read -r _ category amount; do
    echo "$category $(to_cents "$amount")"
  done
}

# Shows cents as an amount.
money() {
  printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}
