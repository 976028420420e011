#!/bin/sh
# The project's check.
failures=0

# expect LATEST VERSION...
expect() {
  want=$1
  shift
  got=$(printf '%s\n' "$@" | sh latest.sh)
  if [ "$got" = "$want" ]; then
    echo "ok    $* -> $got"
  else
    echo "FAIL  $* -> $got, expected $want"
    failures=$((failures + 1))
  fi
}

expect 2.0.0 2.0.0 1.4.2
expect 1.10.0 1.9.0 1.10.0
expect 10.0.0 10.0.0 9.9.9
expect 1.2.10 1.2.10 1.2.9

[ "$failures" -eq 0 ]
