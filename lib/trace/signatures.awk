# For each PFN_cuFoo_v1000 of the given headers, defines PARAMETERS_cuFoo_1000 as its parameter list, and
# ARGUMENTS_cuFoo_1000 as the list that passes them on.
BEGIN { RS = ";" }

# CUDA 12 declares a few types with no version, and adds it with "#define PFN_cuFoo PFN_cuFoo_v1000".
{
    rest = $0
    while (match(rest, /define[ \t]+PFN_cu[A-Za-z0-9]+[ \t]+PFN_cu[A-Za-z0-9]+_v[0-9]+/)) {
        split(substr(rest, RSTART, RLENGTH), words, /[ \t]+PFN_/)
        versioned[words[2]] = words[3]
        rest = substr(rest, RSTART + RLENGTH)
    }
}

match($0, /PFN_cu[A-Za-z0-9]+(_v[0-9]+)?\) *\(/) {
    name = substr($0, RSTART + 4, RLENGTH - 4)
    parameters = substr($0, RSTART + RLENGTH)
    sub(/\).*/, "", name)
    if (name in versioned)
        name = versioned[name]
    sub(/_v/, "_", name)
    sub(/\)[^)]*$/, "", parameters)
    gsub(/\n/, " ", parameters)
    arguments = ""
    count = split(parameters, list, ",")
    for (i = 1; i <= count; i++)
        if (match(list[i], /[A-Za-z_][A-Za-z0-9_]* *$/) && list[i] != "void")
            arguments = arguments (i > 1 ? ", " : "") substr(list[i], RSTART, RLENGTH)
    print "#define PARAMETERS_" name " (" parameters ")"
    print "#define ARGUMENTS_" name " (" arguments ")"
}
