# shellcheck shell=bash
# Sourced before a page's commands. gradpipe is the real one, with long runs cut short. What needs a network, a
# cluster or a screen only checks its arguments; other suites run those in earnest.
set -euo pipefail

gradpipe() {
    local short=()
    case "$1 ${2:-}" in
    "run tomo_tv" | "run tomo_kplanes" | "run sphere_inpaint" | "run examples/phantom.yaml") short=(--set iterations=2) ;;
    "sweep tomo_tv") short=(--point 0 --set every=30) ;;
    "run ptycho") short=(--set epochs=1) ;;
    "run fit_map") short=(--set angle=60) ;;
    "run xtal_refine" | "run map_refine") short=(--set cycles=1 --set iterations=2) ;;
    "submit "*) short=(--dry-run) ;;
    esac
    "$PROGRAM" "$@" "${short[@]}"
}

scripts/run() { gradpipe run "$@"; }
scripts/test() { test -x "$ROOT/scripts/test"; }
scripts/install() { test -x "$ROOT/scripts/install"; }
scripts/package() { test -x "$ROOT/scripts/package"; }
scripts/bundle() { test -x "$ROOT/scripts/bundle"; }
sudo() { [[ $* == "apt install ./build-release/gradpipe_*.deb" ]]; }
curl() { for word; do [[ $word == -O || -f ${word##*/} ]]; done; }
git() { [[ $1 == clone && ${*: -1} == */monomers ]] && ln -s "$CLIBD_MON" monomers; }
coot() { [[ -f $2 && -f $4 ]]; }
mpirun() { "${@:3}"; }
srun() { "${@:2}"; }
pip() { :; } # tests/install/test_pip.py does it
