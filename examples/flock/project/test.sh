#!/bin/sh
# Runs the tests that are named, or else all of them.
failed=0

# expect OUTPUT COMMAND [LEDGER]
expect() {
  got=$(printf '%s\n' "${3:-$(cat tests/ledger.txt)}" | sh tally.sh "$2" 2>&1)
  if [ "$got" != "$1" ]; then
    printf 'FAIL %s: expected\n%s\nbut got\n%s\n' "$file" "$1" "$got"
    failed=1
  fi
}

[ $# -gt 0 ] || set -- tests/*.sh
for file; do
  . "./$file"
done
[ $failed = 0 ] && echo "$# test files passed"
