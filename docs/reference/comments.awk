# Doxygen's filter: makes a header a group, and its plain comments Doxygen's.
FNR == 1 {
    name = FILENAME
    gsub(/.*\/|\.h$/, "", name)
    group = name == "gpuc" ? "gpuc" : "gpuc-" name
    sub(/^\/\*/, "/** \\defgroup " group " gpuc/" name ".h\n * ")
    in_head = 1
}

/^ *\/\* (clang-format|\\cond|\\endcond)/ {
    sub(/\/\* \\/, "/** \\")
    print
    next
}

/^ \* (CUDA|Blocks|Capture|Batch|Since): / { $0 = " * \\par " $2 "\n * " substr($0, length($2) + 5) }
/^ *\/\* |^ *\/\*$/ { sub(/\/\*/, "/**") }
/[^ ] +\/\* / { sub(/\/\* /, "/**< ") }

in_head && /\*\// {
    sub(/\*\//, "\n * @{ */")
    in_head = 0
}

{ print }
END { print "/** @} */" }
