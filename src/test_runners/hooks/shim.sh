#!/bin/sh
# Stands first on a check's PATH under the name of a real program, and hands over to that program.
hooks='@HOOKS@'
program=${0##*/}

# This folder leaves the PATH. Otherwise a version manager's shim, which also looks for "the next one", could find this
# script again. The hooks for Python and Node put the folder back once the real interpreter runs.
PATH=:$PATH:
while case $PATH in *":$hooks/bin:"*) true ;; *) false ;; esac do
  PATH=${PATH%%":$hooks/bin:"*}:${PATH#*":$hooks/bin:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

[ -n "${RUNNER_TEST_RECORDS-}" ] || exec "$program" "$@"

case $program in
cargo | go)
  case " $* " in
  *" test "* | *" t "* | *" nextest "*)
    [ ! -x "$hooks/runner" ] || exec "$hooks/runner" __relay-tests "$program" "$@"
    ;;
  esac
  ;;
# Scripts often set these two variables outright, as in `PYTHONPATH=src pytest`, which drops the hook.
node)
  case ${NODE_OPTIONS-} in
  *"$hooks/node.cjs"*) ;;
  *) export NODE_OPTIONS="--require \"$hooks/node.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
  esac
  ;;
*)
  case ${PYTHONPATH-} in
  *"$hooks/python"*) ;;
  *) export PYTHONPATH="$hooks/python${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac
  ;;
esac
exec "$program" "$@"
