#!/bin/sh
# Runs a command on the ledger on standard input.
set -eu
cd "$(dirname "$0")"
if [ ! -f "commands/${1:-}.sh" ]; then
  echo "tally: there is no command '${1:-}'; see COMMANDS.md" >&2
  exit 2
fi
# shellcheck source=/dev/null # each file is checked by itself
. lib/money.sh
# shellcheck source=/dev/null
. "commands/$1.sh"
