#!/bin/sh
# report_coverage.sh BUILD: each folder's branch coverage, and in BUILD/html that of each line.
set -eu
build=$1

llvm-profdata merge -o "$build/counts.profdata" "$build"/counts/*.profraw
set -- -instr-profile "$build/counts.profdata" "$build/lib/libfeedline.so" -object "$build/bin/feedline_tests" \
    -object "$build/bin/cache_server" -object "$build/bin/cache_admin" -object "$build/bin/faulty_run"
folders="formats cache cache_server pipeline"
llvm-cov show -format html -show-branches count -output-dir "$build/html" "$@" $folders
for folder in $folders; do
    llvm-cov report "$@" "$folder" |
        awk -v folder="$folder/" '$1 == "TOTAL" { printf "%-14s %s of %d branches, %s of lines\n", folder, $13, $11, $10 }'
done
