#!/usr/bin/env bash
# Shows that the simulation can fail: each patch here puts a fault into a copy of the source, and some seed has to
# break one of the rules on its `Breaks:` line. Takes patch files, or else tries them all.
set -euo pipefail

faults=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$faults/../../.." && pwd)
(($#)) || set -- "$faults"/*.patch

# A folder of its own, so that no later build mistakes a patched crate for the real one.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/faults
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
(cd "$root" && git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$copy")

missed=0
for patch in "$@"; do
  name=$(basename "$patch" .patch)
  rules=$(sed -n 's/^Breaks: //p' "$patch")
  if ! git -C "$copy" apply <"$patch"; then
    echo "$name: no longer applies"
    missed=1
    continue
  fi
  (cd "$copy" && RUSTFLAGS=-Awarnings cargo build --quiet -p fitout-simulation)
  # The seeds that `cargo seeds` plays, and so finds sound without the patch.
  output=$("$CARGO_TARGET_DIR/debug/fitout-simulation" --seeds 300 2>&1) || true
  if found=$(grep -m1 -E "^seed [0-9]+ breaks \"($rules)\"" <<<"$output"); then
    echo "$name: $found"
  else
    echo "$name: not caught as \"$rules\". $(grep -E '^seed |of which' <<<"$output")"
    missed=1
  fi
  git -C "$copy" apply --reverse <"$patch"
done
exit "$missed"
