#!/usr/bin/env bash
# Writes the comment for a pull request: what REF would change, once it is merged into what SOURCE follows.
# Exits with 0 if it could be applied, with 1 if something would fail or be held, and with 2 for a conflict or bad input.
set -euo pipefail

if (($# != 3)); then
    echo "usage: ${0##*/} SOURCE REF OUTPUT.md" >&2
    exit 2
fi
name="$1" ref="$2" output="$3"

status=0
wherefore plan --source "$name" --ref "$ref" -o markdown >"$output" || status=$?

# Otherwise the comment on an earlier push would stay, and look current.
if [[ ! -s "$output" ]]; then
    cat >"$output" <<END
<!-- wherefore-plan:${name//--/-_} -->
### No plan could be made

The pipeline's log has the error.
END
fi
exit "$status"
