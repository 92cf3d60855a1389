# bash completion for feedline, cache_admin and dataset-cache. It asks the programs, and so keeps no list.

# The first column of a help text, with lines such as "run JOB" and "-o, --output FILE".
_feedline_terms() {
    "$@" --help 2>&1 | sed -n -e 's/^  \([^ ]\)/\1/; T' -e 's/  .*//p'
}

_feedline() {
    local program=("${1/#\~\//$HOME/}") word=$2 previous=$3 words=
    if [[ ${1##*/} == feedline ]]; then
        if ((COMP_CWORD == 1)); then
            words="$(_feedline_terms "${program[@]}" | cut -d ' ' -f 1) --help --version"
        else
            program+=("${COMP_WORDS[1]}")
        fi
    fi

    if [[ -z $words ]]; then
        local first second third options=
        while IFS=', ' read -r first second third; do
            local short="" long=$first value=$second
            [[ $second == --* ]] && short=$first long=$second value=$third
            options+=" $long"
            if [[ $value && ($previous == "$long" || $previous == "$short") ]]; then
                [[ $value == FILE* ]] && compopt -o default
                [[ $value == DIR ]] && compopt -o dirnames
                return 0
            fi
        done < <(_feedline_terms "${program[@]}")

        if [[ $word == -* || -z ${program[1]-} ]]; then
            words="$options --help"
        elif [[ ${program[1]} == ops ]]; then
            words=$("${program[@]}" | sed -n 's/^\([a-z][^ ]*\) (.*)$/\1/p')
        else
            compopt -o default
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _feedline feedline cache_admin dataset-cache
