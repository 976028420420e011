#!/bin/sh
# Runs the tests that are named, or else all of them.
failed=0

fail() {
  echo "FAIL $file: $1"
  failed=1
}

# expect OUTPUT COMMAND [LEDGER]
expect() {
  got=$(printf '%s\n' "${3:-$(cat tests/ledger.txt)}" | sh tally.sh "$2" 2>&1)
  [ "$got" = "$1" ] || fail "expected '$1', but got '$got'"
}

[ $# -gt 0 ] || set -- tests/*.sh
for file; do
  # shellcheck source=/dev/null # each file is checked by itself
  . "./$file"
done
[ $failed = 0 ] && echo "$# test files passed"
