# Writes the linker's version script from the public headers. A function goes into the node of the release that the
# "Since:" line of its comment names.
/^ \* Since: / { since = $3 }

/^GPUC_API / {
    match($0, /gpuc_[a-z0-9_]+\(/)
    split(since, version, ".")
    names[version[2]] = names[version[2]] "    " substr($0, RSTART, RLENGTH - 1) ";\n"
    newest = version[2] > newest ? version[2] : newest
}

/^[^ ]/ { since = "" }

END {
    printf "GPUC_1.0 {\nglobal:\n%slocal:\n    *;\n};\n", names[0]
    for (minor = 1; minor <= newest; minor++)
        printf "GPUC_1.%d {\n%s} GPUC_1.%d;\n", minor, names[minor], minor - 1
}
