# shellcheck shell=sh disable=SC2034,SC2154
# For scripts that set $sim, and end with `exit $failed`.
failed=0
unset LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES

# expect STATUS WORDS ARGUMENT...: leaves what was printed in $output.
expect() {
    status=$1 words=$2
    shift 2
    output=$("$sim" "$@" 2>&1)
    case $?:$output in
    "$status":*"$words"*) ;;
    *) echo "gpuc-sim $*: expected status $status and \"$words\", and got: $output"; failed=1 ;;
    esac
}

# has COUNT WORDS: so many lines of that output have the words.
has() {
    [ "$(printf '%s\n' "$output" | grep -cF -- "$2")" = "$1" ] || { echo "expected \"$2\" $1 times in: $output"; failed=1; }
}
