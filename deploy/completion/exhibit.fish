# Completion of exhibit and exhibit-verify for fish. Where exhibit offers nothing, fish offers files.
function __exhibit_choices
    set -l word (commandline -ct)
    command exhibit __complete (commandline -opc) "$word" 2>/dev/null | string match -r '.+'
end
complete -c exhibit -c exhibit-verify -f -n '__exhibit_choices >/dev/null' -a '(__exhibit_choices)'
