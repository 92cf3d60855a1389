#!/usr/bin/env bash
# make_man_pages.sh BIN DESCRIPTION: write man1/ in the current folder, from the programs' own help.
set -euo pipefail
bin=$1 description=$2
version=$("$bin/feedline" --version)

# write_page NAME SUMMARY SEE_ALSO PROGRAM [COMMAND]
write_page() {
    {
        echo "Name: $1 - $2"
        "$bin/$4" "${@:5}" --help 2>&1
        echo "See also: $3"
        echo "The manual is in share/doc/feedline/docs, under the same prefix as the programs."
    } | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e 's/`\([^`]*\)`/\\fB\1\\fR/g' |
        awk -v title="$1" -v version="$version" -f "$(dirname "$0")/help_to_man.awk" >"man1/$1.1"
}

rm -rf man1
mkdir man1
commands=$("$bin/feedline" --help | sed -n 's/^  \([a-z][^ ]*\).*  /\1 /p')
others=
while read -r command summary; do
    write_page "feedline-$command" "$summary" "\`feedline\`(1)." feedline "$command"
    others+="\`feedline-$command\`(1), "
done <<<"$commands"
write_page cache_admin "Start, stop and watch feedline's cache server" "\`feedline\`(1)." cache_admin
ln -s cache_admin.1 man1/dataset-cache.1
ln -s cache_admin.1 man1/cache_server.1
write_page feedline "$description" "$others\`cache_admin\`(1)." feedline
