# Sorts a program's help, already escaped for roff, into the sections of a manual page.

function add(roff) {
    body[section] = body[section] roff "\n"
}

BEGIN {
    labels["Name"] = "NAME"
    labels["Usage"] = "SYNOPSIS"
    labels["Exit status"] = "EXIT STATUS"
    labels["Example"] = "EXAMPLE"
    labels["See also"] = "SEE ALSO"
}

/^$/ {
    section = "DESCRIPTION"
    next
}

# An option or a command, with its help after a wider gap.
/^  [^ ]/ {
    split($0, columns, /   */)
    section = columns[2] ~ /^\\-/ ? "OPTIONS" : "COMMANDS"
    add(".TP\n\\fB" columns[2] "\\fR\n\\&" columns[3])
    next
}

/:$/ {
    section = "OPTIONS"
    add(".SS " substr($0, 1, length($0) - 1))
    next
}

{
    label = substr($0, 1, index($0, ": ") - 1)
    if (label in labels) {
        section = labels[label]
        sub(/^[^:]*: /, "")
    }
    sub(/^ +/, "")
    add(/^[.']/ ? "\\&" $0 : $0)
}

END {
    printf ".TH %s 1 \"\" \"%s\"\n.nh\n.ad l\n", toupper(title), version
    count = split("NAME,SYNOPSIS,DESCRIPTION,COMMANDS,OPTIONS,EXIT STATUS,EXAMPLE,SEE ALSO", order, ",")
    for (i = 1; i <= count; i++)
        if (order[i] in body)
            printf ".SH %s\n%s", order[i], body[order[i]]
}
