#!/bin/sh
# Staging is a copy of the service on a loopback port. Usage: staging.sh deploy|stop|home
set -eu

# Outside the project, so that the checkout and every worktree mean the same one.
home=${XDG_STATE_HOME:-$HOME/.local/state}/notes-staging

stop() {
  [ -f "$home/pid" ] || return 0
  # A process that has died may have passed its id on, so the id must still be that of our service.
  pid=$(cat "$home/pid")
  case $(ps -ww -o args= -p "$pid") in *"$home/service.py"*) kill "$pid" ;; esac
  rm "$home/pid"
}

deploy() {
  stop
  mkdir -p "$home"
  rm -f "$home/port"
  cp service.py notes.py "$home"
  (cd "$home" && exec python3 "$home/service.py" port) < /dev/null > "$home/log" 2>&1 &
  echo $! > "$home/pid"
  tries=0
  until [ -s "$home/port" ]; do
    tries=$((tries + 1))
    [ "$tries" -lt 300 ] || { cat "$home/log"; exit 1; }
    sleep 0.1
  done
  echo "Staging is at http://127.0.0.1:$(cat "$home/port")/"
}

case ${1:-} in
  deploy) deploy ;;
  stop) stop ;;
  home) echo "$home" ;;
  *) echo "usage: staging.sh deploy|stop|home" >&2; exit 2 ;;
esac
