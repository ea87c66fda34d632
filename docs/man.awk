# Cuts one man page out of the manual:  awk -v page=mtpool_alloc.3 -v version=V -f man.awk *.md
#
# A page runs from the line <!-- man PAGE: SUMMARY --> to the next such line or the end of its file.
# If it starts with a block of code, that is its synopsis, and each call there joins its NAME.
# Only what the manual uses is understood: headings, code, bullets, tables, links and `literals`.

BEGIN { date = "2027-01-02" }

function escape(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    gsub(/'/, "\\\\(aq", text)
    return text ~ /^\./ ? "\\&" text : text
}

# A link to a page of the manual that has no man page gives that page's file.
function unlink(text,    link, label, target) {
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
        label = link[1]
        target = link[2]
        sub(/#.*/, "", target)
        if (target != "" && label != target && label !~ /\([0-9]\)$/)
            label = label " (" target ")"
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    return text
}

function put(line) { body = body line "\n" }

function put_prose(text,    cut) {
    text = escape(unlink(text))
    while (sub(/`/, "\\\\fB", text))
        sub(/`/, "\\\\fR", text)
    while (length(text) > 78 && match(substr(text, 1, 78), /.* [^.]/)) {
        cut = RLENGTH
        put(substr(text, 1, cut - 2))
        text = substr(text, cut)
    }
    put(text)
}

# Starts a paragraph with `macro`, after any heading that is waiting for one.
function open(macro) {
    if (heading != "")
        put(".SH " heading)
    if (heading == "" || macro != ".PP")
        put(macro)
    heading = ""
    flowing = 1
}

# A row becomes a tagged paragraph. Its last cell is the text; the others go by their column's name.
function put_row(    cells, count, i) {
    count = split(substr($0, 3, length($0) - 4), cells, / \| /)
    if (++row == 1)
        for (i = 1; i <= count; i++)
            column[i] = toupper(substr(cells[i], 1, 1)) substr(cells[i], 2)
    if (row <= 2)
        return
    open(".TP")
    gsub(/`/, "", cells[1])
    put("\\fB" escape(unlink(cells[1])) "\\fR")
    put_prose(cells[count])
    for (i = 2; i < count; i++) {
        put(".br")
        put_prose(column[i] ": " cells[i] ".")
    }
}

function note_call(    name) {
    if (!match($0, /(mtpool|MTPOOL)_[A-Za-z_]+\(/))
        return
    name = substr($0, RSTART, RLENGTH - 1)
    if (name != title)
        names = names ", " name
}

FNR == 1 { inside = 0 }

/^<!-- man / {
    split(substr($3, 1, length($3) - 1), part, ".")
    inside = $3 == page ":"
    if (!inside) {
        others = others (others == "" ? "" : ",\n") ".BR " escape(part[1]) " (" part[2] ")"
        next
    }
    names = title = part[1]
    section = part[2]
    summary = substr($0, index($0, ":") + 2)
    sub(/ -->$/, "", summary)
    heading = "DESCRIPTION"
    next
}

!inside { next }

/^```/ && !code {
    synopsis = body == ""
    if (synopsis)
        heading = "SYNOPSIS"
    open(".PP")
    put(synopsis ? ".nf" : ".RS 4\n.nf")
    code = 1
    next
}
/^```/ {
    put(synopsis ? ".fi" : ".fi\n.RE")
    if (synopsis)
        heading = "DESCRIPTION"
    code = 0
    next
}
code {
    if (synopsis)
        note_call()
    put(escape($0))
    next
}

/^$/ { flowing = row = 0; next }
/^#/ { heading = toupper(substr($0, length($1) + 2)); next }
/^\|/ { put_row(); next }
/^- / { open(".IP \\(bu 2") }
!flowing { open(".PP") }
{
    sub(/^[- ] /, "")
    put_prose($0)
}

END {
    if (title == "") {
        print "man.awk: the manual has no page " page >"/dev/stderr"
        exit 1
    }
    printf ".TH %s %s %s \"mtpool %s\"\n.nh\n.ad l\n", toupper(title), section, date, version
    gsub(/, /, ",\n", names)
    printf ".SH NAME\n%s\n\\- %s\n%s.SH SEE ALSO\n%s\n", names, summary, body, others
}
