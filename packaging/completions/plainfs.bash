# shellcheck shell=bash
# Completion for plainfs(1). Bash splits words at "=" and ":", so only what follows them is replaced.

# Offers the words that begin with $cur, each after the text in $1.
_plainfs_offer() {
    mapfile -t COMPREPLY < <(compgen -P "$1" -W "$2" -- "$cur")
}

# Completes the last option of a comma-separated list.
_plainfs_options() {
    local before=${cur%"${cur##*,}"} option=${cur##*,}
    cur=${option#*=}
    case $option in
    on_error=*) _plainfs_offer '' 'empty salvage eio' ;;
    header=*) _plainfs_offer '' 'yes no' ;;
    charset=* | name_charset=*) cur=${cur^^} && _plainfs_offer '' "$(iconv -l | tr -d /)" ;;
    password_file=*) _filedir ;;
    index=*) _filedir -d && [[ none == "$cur"* ]] && COMPREPLY+=(none) ;;
    shared_index=* | spill_dir=*) _filedir -d ;;
    *=*) ;;
    *)
        _plainfs_offer "${before##*[=:]}" 'on_error= hide_empty flat merge header= keep_suffix prescan charset=
            name_charset= raw= also= password_file= index= shared_index= index_size= memory= spill= spill_dir=
            threads= max_depth= max_members= max_size= max_ratio= max_window= allow_other uid= gid= umask=
            lazy by_content owners union nonempty'
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
        ;;
    esac
}

_plainfs() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split
    _init_completion -s -n : || return
    local at
    for ((at = 2; at < COMP_CWORD; at++)); do
        if [[ ${words[1]} == run && ${COMP_WORDS[at]} == -- ]]; then
            _command_offset $((at + 1))
            return
        fi
    done
    case $prev in
    -o | --options) _plainfs_options; return ;;
    --quarantine | --output) _filedir -d; return ;;
    --from | --to | --parts | --size) return ;;
    esac

    local command='' flags='-o --options --json'
    ((cword == 1)) || command=${words[1]}
    case $command in
    run) flags='-o --options --strict' ;;
    unmount) flags=--detach ;;
    status) flags=--json ;;
    index) ;;
    check) flags+=' --quarantine --delete-empty --min-age -n --dry-run --assume-closed' ;;
    compact) flags+=' --from --to --include --parts --size --output --undo -n --dry-run --assume-closed' ;;
    cache) flags+=' --clear -n --dry-run' ;;
    *) flags='-f --foreground -o --options -V --version' ;;
    esac

    if [[ $cur == -* || $command == cache ]]; then
        _plainfs_offer '' "$flags -h --help"
    elif [[ $command == status || $command == unmount ]]; then
        local IFS=$'\n' point
        while read -r point; do
            printf -v point %b "$point"
            [[ $point != "$cur"* ]] || COMPREPLY+=("$point")
        done < <(findmnt -rn -t fuse.plainfs -o TARGET)
        compopt -o filenames -o dirnames
    else
        ((cword > 1)) || _plainfs_offer '' 'run unmount status index check compact cache'
        _filedir
    fi
}

complete -F _plainfs plainfs
