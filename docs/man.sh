#!/bin/sh
# usage: man.sh PAGE VERSION MARKDOWN...
# Cuts one man page, such as mtpool_alloc.3, out of the manual, and has lowdown typeset it.
#
# A page runs from the line <!-- man PAGE: SUMMARY --> to the next such line or the end of its file.
# If it starts with a block of code, that is its synopsis, and each call there joins its NAME.
set -eu

page=$1 version=$2
shift 2
title=${page%.*}
date=2027-01-04

summary=$(sed -n "s/^<!-- man $page: \(.*\) -->$/\1/p" "$@")
if [ -z "$summary" ]; then
    echo "man.sh: the manual has no page $page" >&2
    exit 1
fi
text=$(sed -sn "/^<!-- man $page:/,/^<!-- man /{/^<!--/!p;}" "$@" | sed '/./,$!d')
synopsis=$(printf '%s\n' "$text" | sed -n '1{/^```/!q;}; p; /^```$/q')
calls=$(printf '%s\n' "$synopsis" | grep -oE '(mtpool|MTPOOL)_\w+\(' | tr -d '(' |
    sed "/^$title$/d; s/^/, /" | tr -d '\n')
others=$(sed -nE "/^<!-- man $page:/d; s/^<!-- man (.+)\.([0-9]): .*/**\1**(\2),/p" "$@")

# A table is too wide for a terminal, so each row becomes a definition. The first cell is its term
# and the last its text; a cell between them follows under its column's name, from the hold space.
tables_to_definitions() {
    sed -E '/^\|/{
        x; /^$/{ x; s/^\| [^|]* \| ([^|]*) \|.*/\u\1/; h; d; }; x
        /^\| ---/d
        G
        s/^\| ([^|]*) \| ([^|]*) \| ([^|]*) \|\n(.*)/\1\n: \3  \n  \4: \2.\n/
        s/^\| ([^|]*) \| ([^|]*) \|\n.*/\1\n: \2\n/
        b
    }
    x; s/.*//; x'
}

# Headings have one level. A link gives the file of its page, unless that has a man page.
flatten() {
    sed -E '/^```/,/^```/b
        s/^#+ (.*)/# \U\1/
        s/\[([^]]*\([0-9]\))\]\([^)]*\)/\1/g
        s/\[([^]]*)\]\(#[^)]*\)/\1/g
        s/\[([^]]*)\]\(([^)#]*)[^)]*\)/\1 (\2)/g'
}

markdown() {
    printf '# NAME\n\n%s - %s\n\n' "$title$calls" "$summary"
    [ -z "$synopsis" ] || printf '# SYNOPSIS\n\n%s\n\n' "$synopsis"
    # A heading at the very end is that of the next page.
    printf '# DESCRIPTION\n%s\n' "${text#"$synopsis"}" | sed '${/^#/d;}'
    printf '\n# SEE ALSO\n\n%s\n' "${others%,}"
}

roff=$(markdown | tables_to_definitions | flatten |
    "${LOWDOWN:-lowdown}" -s -t man --out-no-smarty --parse-no-metadata --parse-no-intraemph \
        -M title="$(echo "$title" | tr '[:lower:]' '[:upper:]')" -M section="${page##*.}" \
        -M date=$date -M source="mtpool $version")

# Terminals have no font for code, so it is made bold. Names and options must survive a copy, so
# nothing is hyphenated, and hyphens and quotes stay ASCII.
printf '%s\n' "$roff" | sed -zE 's/\n\.SH\n/\n.SH /g; s/(\n\.SH [^\n]*)\n\.[LP]P/\1/g' | sed -E '
    s/\\f(C|\(CR|\[CR\])/\\fB/g
    s/^\.EX$/.nf/; s/^\.EE$/.fi/
    /^\.TH/s/( "")?$/\n.nh\n.ad l/
    /^\./b
    s/\\?-/\\-/g
    s/\x27/\\(aq/g'
