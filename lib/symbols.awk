# Writes the linker's version script from the public headers. A function goes into the node of the release that the
# "Since:" line of its comment names, or into the first node of this soname if it is older.
/^ \* Since: / { since = $3 }

/^GPUC_API / {
    match($0, /gpuc_[a-z0-9_]+\(/)
    split(since, version, ".")
    minor = version[1] < 2 ? 0 : version[2]
    names[minor] = names[minor] "    " substr($0, RSTART, RLENGTH - 1) ";\n"
    newest = minor > newest ? minor : newest
}

/^[^ ]/ { since = "" }

END {
    printf "GPUC_2.0 {\nglobal:\n%slocal:\n    *;\n};\n", names[0]
    for (minor = 1; minor <= newest; minor++)
        printf "GPUC_2.%d {\n%s} GPUC_2.%d;\n", minor, names[minor], minor - 1
}
