#!/bin/sh
# Keeps a command running from one Molecule step to a later one.
#
#   background.sh start STEM TEXT COMMAND...   returns once the command has printed TEXT
#   background.sh stop STEM
#
# The command prints to STEM.log, and runs for as long as STEM.wanted exists. Only its own parent
# signals it, so no process id is stored that could later be another's.
set -eu
action=$1 stem=$2

stop() {
    rm -f "$stem.wanted"
    tries=200
    while [ -e "$stem.running" ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.2; done
    rm -f "$stem.running"
}

keep() {
    trap '' HUP
    "$@" &
    while [ -e "$stem.wanted" ] && kill -0 $! 2>/dev/null; do sleep 0.5; done
    [ -e "$stem.wanted" ] || kill $! || true
    wait $! || true
    rm -f "$stem.running"
}

stop
[ "$action" = start ] || exit 0
text=$3
shift 3
touch "$stem.wanted" "$stem.running"
: >"$stem.log"
keep "$@" </dev/null >>"$stem.log" 2>&1 &
tries=3000
until grep -qF "$text" "$stem.log"; do
    if [ ! -e "$stem.running" ] || [ $((tries -= 1)) -eq 0 ]; then
        cat "$stem.log" >&2
        exit 1
    fi
    sleep 0.2
done
echo "Its output is in $stem.log"
