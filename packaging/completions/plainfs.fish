# Completion for plainfs(1).

# Succeeds if the line runs one of the given commands. "mount" stands for having none.
function __plainfs_runs
    set -l word (commandline -opc)[2]
    contains -- "$word" run unmount status index check compact cache; or set word mount
    contains -- $word $argv
end

# Completes the last option of a comma-separated list.
function __plainfs_options
    set -l token (commandline -ct | string replace -r -- '^(--options=|-o)' '')
    set -l before (string replace -r -- '[^,]*$' '' "$token")
    set -l option (string replace -r -- '.*,' '' "$token" | string split -m 1 =)
    set -l values
    if not set -q option[2]
        printf '%s\t%s\n' \
            on_error= 'What a damaged file shows' \
            lazy 'List and read without waiting for scans' \
            by_content 'Decode files whatever their names' \
            owners 'Show the owners that an archive stores' \
            union 'Lay the archives over each other' \
            nonempty 'Mount even if the arguments look swapped' \
            hide_empty 'Leave out empty files' \
            flat 'Show members beside their archive' \
            merge 'Show the text files of each folder as one' \
            header= 'Merge .csv and .tsv too' \
            keep_suffix 'Keep suffixes in names' \
            prescan 'Scan the whole tree in the background' \
            charset= 'Convert file contents to UTF-8' \
            name_charset= 'Convert member names to UTF-8' \
            raw= 'Leave these suffixes undecoded' \
            also= 'Open these suffixes too' \
            password_file= 'Password for zip and 7z' \
            index= 'Where indexes are kept' \
            shared_index= 'A further store of indexes' \
            index_size= 'Disk for indexes' \
            memory= 'Memory for decoded data' \
            spill= 'Disk for decoded data' \
            spill_dir= 'Where decoded data goes' \
            threads= 'Threads that decode ahead' \
            max_depth= 'Limit on levels of nesting' \
            max_members= 'Limit on members in one archive' \
            max_size= 'Limit on decoded size' \
            max_ratio= 'Limit on expansion' \
            max_window= 'Limit on the memory of one decoder' \
            allow_other 'Let other users in' \
            uid= 'Show this owner' \
            gid= 'Show this group' \
            umask= 'Take these bits out of every mode' | while read -l line
            printf '%s\n' "$before$line"
        end
        return
    end
    switch $option[1]
        case on_error
            set values empty salvage eio
        case header
            set values yes no
        case charset name_charset
            set values (iconv -l | string trim -c /)
        case password_file
            set values (__fish_complete_path $option[2])
        case index
            set values none (__fish_complete_directories $option[2])
        case shared_index spill_dir
            set values (__fish_complete_directories $option[2])
    end
    string join \n -- "$before$option[1]="$values
end

# Completes the command that follows "--".
function __plainfs_command
    set -l words (commandline -opc | string escape) (commandline -ct)
    set -e words[1..(contains -i -- -- $words)]
    complete -C "$words"
end

set -l first 'test (count (commandline -opc)) = 1'
complete -c plainfs -n $first -a run -d 'Run a command inside a mount'
complete -c plainfs -n $first -a unmount -d 'End a mount'
complete -c plainfs -n $first -a status -d 'List mounts, or show what one has met'
complete -c plainfs -n $first -a index -d 'Scan now, so that mounts never wait'
complete -c plainfs -n $first -a check -d 'List damaged and empty files'
complete -c plainfs -n $first -a compact -d 'Merge small files on disk'
complete -c plainfs -n $first -a cache -d 'Show or drop stored indexes'

complete -c plainfs -s h -l help -d 'Show help'
complete -c plainfs -n 'not __plainfs_runs status unmount' -s o -l options -xa '(__plainfs_options)' -d 'Mount options'
complete -c plainfs -n 'not __plainfs_runs mount run unmount' -l json -d 'Print one JSON object'
complete -c plainfs -n '__plainfs_runs mount' -s f -l foreground -d 'Stay in the foreground'
complete -c plainfs -n '__plainfs_runs mount' -s V -l version -d 'Show the version and the formats'
complete -c plainfs -n '__plainfs_runs run' -l strict -d 'Fail if a file may lack data'
complete -c plainfs -n '__plainfs_runs run; and contains -- -- (commandline -opc)' -xa '(__plainfs_command)'
complete -c plainfs -n '__plainfs_runs unmount' -l detach -d 'Unmount although it is in use'
complete -c plainfs -n '__plainfs_runs status unmount' -a '(findmnt -rn -t fuse.plainfs -o TARGET | string unescape)'
complete -c plainfs -n '__plainfs_runs check compact cache' -s n -l dry-run -d 'Change nothing'
complete -c plainfs -n '__plainfs_runs check compact' -l assume-closed -d 'Do not ask whether files are being written'
complete -c plainfs -n '__plainfs_runs check' -l quarantine -xa '(__fish_complete_directories)' -d 'Move damaged files there'
complete -c plainfs -n '__plainfs_runs check' -l delete-empty -d 'Delete compressed files that hold no data'
complete -c plainfs -n '__plainfs_runs check' -l min-age -x -d 'Keep truncated files that are younger'
complete -c plainfs -n '__plainfs_runs compact' -l include -x -d 'Join these files too'
complete -c plainfs -n '__plainfs_runs compact' -l output -xa '(__fish_complete_directories)' -d 'Write the compacted tree there'
complete -c plainfs -n '__plainfs_runs compact' -l undo -d 'Cut merged files into their parts'
complete -c plainfs -n '__plainfs_runs compact' -l from -x -d 'First partition'
complete -c plainfs -n '__plainfs_runs compact' -l to -x -d 'Last partition'
complete -c plainfs -n '__plainfs_runs compact' -l parts -x -d 'Files to write'
complete -c plainfs -n '__plainfs_runs compact' -l size -x -d 'Size of each file'
complete -c plainfs -n '__plainfs_runs cache' -f -l clear -d 'Drop all indexes'
