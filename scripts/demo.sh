#!/usr/bin/env bash
# demo.sh BIN [IMAGE_FOLDER]: a cold and a warm epoch through a cache server of its own.
set -euo pipefail
bin=$1 data=${2:-}
job=configs/imagenet_train_cached.yaml

if [ -z "$data" ]; then
    data=$bin/../samples
    "$bin/make_samples" "$data"
fi
settings=(--set "source.image_folder.path=$data" --set on_error=replace)

# A port only names a server. Any that is free leaves the user's own server alone.
for _ in 1 2 3 4 5; do
    export MS_CACHE_PORT=$((20000 + RANDOM % 10000))
    if problem=$("$bin/cache_admin" --start 2>&1); then
        trap '"$bin/cache_admin" --stop' EXIT
        problem=
        break
    fi
done
if [ -n "$problem" ]; then
    echo "$problem" >&2
    exit 1
fi

echo
"$bin/feedline" explain "$job" "${settings[@]}"
echo
report=$("$bin/feedline" run "$job" "${settings[@]}" --epochs 2)
sed -e 's/^epoch 1/Cold epoch/' -e 's/^epoch 2/Warm epoch/' <<<"$report"
echo
"$bin/cache_admin" --list_sessions
echo
