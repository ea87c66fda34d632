#!/bin/bash
# check_manual.sh CHECK SOURCE BUILD: prints what is wrong with the manual, and nothing otherwise.
set -euo pipefail
cd "$2"
build=$3

calls() {
    sed -nE '/_slow\(/d; s/^MTPOOL_(API|ALLOCATES|CUTS) [^(]*(mtpool_\w+)\(.*/\2/p
        s/^#define (MTPOOL_(NEW|DELETE)\w*)\(.*/\1/p' include/mtpool.h | grep .
}

# A build from a tarball uses the pages that came with it.
pages=$build/docs
[[ -f $pages/mtpool.3 ]] || pages=docs

every_call_has_a_man_page() {
    local call names
    names=$(calls)
    for call in $names; do
        # shellcheck disable=SC2046
        grep -q '^\.SH THREAD SAFETY' /dev/null $(grep -lE "^(\w+, )*$call(, \w+)* .- " "$pages"/*.3) ||
            echo "$call has no man page, or none that covers thread safety"
    done
}

every_setting_and_statistic_has_a_row() {
    local name names
    names=$(sed -nE 's/^ +MTPOOL_OPT_(\w+).*/MTPOOL_\1/p
        /^typedef struct mtpool_stats/,/^}/s/^ +size_t (\w+);.*/\1/p' include/mtpool.h | grep .)
    for name in $names; do
        grep -q "^| \`$name\` |" docs/settings.md docs/interface.md || echo "$name has no row"
    done
}

man_pages_pass_lint() {
    mandoc -T lint -W warning "$pages"/*.[137]
}

man_pages_show_no_markdown() {
    local text
    text=$(mandoc -T ascii "$pages"/*.[137] | sed 's/.\x08//g')
    ! grep -E '`|\]\(|^ *(\||: |#+ )|<!--' <<<"$text"
}

readme_and_recipes_quote_the_examples() {
    local examples quote
    examples=$(cat docs/examples/*.c)
    while IFS= read -r -d @ quote; do
        [[ $examples == *"$quote"* ]] || echo "not in any program of docs/examples/: $quote"
    done < <(sed -n '/^```c$/,/^```$/{/^```c/d; s/^```$/@/; p}' ./*.md docs/recipes.md |
        sed -z 's/@\n/@/g')
}

"$1"
