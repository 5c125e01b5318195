# shellcheck shell=bash
# The build puts _gradpipe_commands and _gradpipe_options before this. Where it offers nothing, the shell offers files.

# The names that a listing of gradpipe's has, indented, after a heading or from its start.
_gradpipe_listed() {
    "${COMP_WORDS[0]}" "${@:2}" 2>/dev/null | awk -v from="$1" '/^[a-z]+:$/ { on = $0 == from } (on || !from) && /^  / { print $1 }'
}

_gradpipe() {
    local typed=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words='' files='' word
    case $COMP_CWORD,${COMP_WORDS[COMP_CWORD - 1]},$typed in
    1,*) words="${_gradpipe_commands:-} --help --version" ;;
    *,--device,*) words='auto cpu cuda' ;;
    *,--precision,*) words='float32 float64' ;;
    *,--set,* | *,--over,*)
        words=$(_gradpipe_listed params: recipes "${COMP_WORDS[2]}" | sed 's/$/=/')
        compopt -o nospace 2>/dev/null
        ;;
    *,-*,-* | *,[!-]*,-*) words=$(_gradpipe_options "$command") ;;
    2,ops,*) words=$(_gradpipe_listed '' ops) ;;
    2,inspect,* | 2,rerun,*) ;;
    2,*)
        words=$(_gradpipe_listed '' recipes)
        [[ -z $(compgen -W "$words" -- "$typed") ]] || files=$(compgen -f -X '!*.yaml' -- "$typed")
        ;;
    esac
    COMPREPLY=()
    while read -r word; do
        [[ -z $word ]] || COMPREPLY+=("$word")
    done < <(compgen -W "$words" -- "$typed"; echo "$files")
}

complete -o default -F _gradpipe gradpipe
