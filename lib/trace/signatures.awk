# For each PFN_cuFoo_v1000 of the given headers, defines PARAMETERS_cuFoo_1000 as its parameter list, and
# ARGUMENTS_cuFoo_1000 as the list that passes them on.
BEGIN { RS = ";" }

match($0, /PFN_cu[A-Za-z0-9]+_v[0-9]+\) *\(/) {
    name = substr($0, RSTART + 4, RLENGTH - 4)
    parameters = substr($0, RSTART + RLENGTH)
    sub(/\).*/, "", name)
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
