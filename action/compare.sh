#!/bin/bash
# Runs `inferdiff pr` or `merge`, and keeps its report in the folder that is given. A later step gives the exit code.
set -uo pipefail
export INFERDIFF_CACHE=${INFERDIFF_CACHE:-$1/cache}
rm -rf "$1/report"
mkdir -p "$1/report"

# The runner takes a line that starts with two colons for a command, and a program may print anything.
mark=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$mark"
inferdiff=$1/venv/$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)/inferdiff
if [ -n "$MERGE" ]; then
    read -ra names <<<"${MERGE//[$'\n',]/ }"
    mkdir -p "$1/machines" && cd "$1/machines" || exit
    for name in "${names[@]}"; do
        [ ! -d "inferdiff-on-$name" ] || mv -- "inferdiff-on-$name" "$name"
    done
    "$inferdiff" merge -- "${names[@]}"
else
    "$inferdiff" pr --base "$BASE" ${CONFIGFILE:+--configfile "$CONFIGFILE"}
fi
code=$?
echo "::$mark::"

for name in report.html summary.md findings.json measurements.csv junit.xml merge.zip machines; do
    [ ! -e "reports/$name" ] || cp -R "reports/$name" "$1/report/"
done
case $code in
0 | 1 | 3) ;;
*)
    code=2
    echo "### ❗ inferdiff gave no verdict. The job's log says why." >"$1/report/summary.md"
    ;;
esac
cat "$1/report/summary.md" >>"$GITHUB_STEP_SUMMARY"
echo "code=$code" >>"$GITHUB_OUTPUT"
job="$GITHUB_JOB $(git rev-parse --show-prefix 2>/dev/null) $CONFIGFILE $RUNNER_ARCH${RUNNER_OS#Linux}"
name=${MACHINE:+on-$MACHINE}
echo "name=${name:-$(echo "$job" | git hash-object --stdin | cut -c1-8)}" >>"$GITHUB_OUTPUT"
