# Completion of exhibit and exhibit-verify for bash. Where exhibit offers nothing, bash offers files.
_exhibit() {
	COMPREPLY=($(command exhibit __complete "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null))
}
complete -o default -F _exhibit exhibit exhibit-verify
