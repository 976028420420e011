# shellcheck shell=sh
# What the scripts in this folder share. Source it first: it moves to the top of the project.
set -eu
cd "$(dirname "$0")/.."
TOOLS=$PWD/target/tools
PATH=$PATH:/usr/sbin:/sbin
mkdir -p "$TOOLS"

# apt_install PROGRAM[:PACKAGE]...  Installs the Debian package of each program that is not on the PATH.
apt_install() {
  missing=
  for need; do
    command -v "${need%%:*}" >/dev/null || missing="$missing ${need#*:}"
  done
  [ -n "$missing" ] || return 0
  sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  # shellcheck disable=SC2086 # a list of names
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
}

# npm_install FOLDER PACKAGE@VERSION...  Installs into $TOOLS/FOLDER, unless those versions are there. No install
# script runs.
npm_install() {
  prefix=$TOOLS/$1
  shift
  apt_install node:nodejs npm
  for wanted; do
    grep -qs "\"version\": \"${wanted##*@}\"" "$prefix/node_modules/${wanted%@*}/package.json" && continue
    npm install --prefix "$prefix" --save-exact --ignore-scripts --no-audit --no-fund "$@"
    return
  done
}

# conda_install FOLDER PACKAGE=VERSION...  Installs from conda-forge into $TOOLS/FOLDER, unless the first package is there.
conda_install() {
  prefix=$TOOLS/$1
  shift
  ! ls "$prefix/conda-meta/${1%=*}-${1#*=}"-* >/dev/null 2>&1 || return 0
  command -v micromamba >/dev/null || { echo "This needs micromamba, to install $* from conda-forge." >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

# offline COMMAND...  Runs it in a network namespace that has only loopback.
offline() {
  apt_install ip:iproute2
  if [ "$(id -u)" = 0 ]; then
    unshare --net sh -ec 'ip link set lo up; exec "$@"' sh "$@"
  else
    # The user's id is kept: as a pretended root, Codex would look for the real root's folders.
    unshare --net --map-current-user --keep-caps \
      sh -ec 'ip link set lo up; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"' sh "$@"
  fi
}

# real_tests FILTER [OPTION...]  Builds tests/real, then runs the tests that match with no network but loopback.
real_tests() {
  cargo test --locked --test real --no-run
  offline cargo test --locked --offline --test real -- --ignored "$@"
}
