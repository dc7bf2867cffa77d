#!/usr/bin/env bash
# Copies what `make build` made, and the completion scripts, under a prefix. Or removes them.
#
# usage: scripts/install.sh install|uninstall FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
action=$1 prefix=$2
umask 022

if [ "$action" = install ] && ! [[ -f bin/exhibit && -f bin/exhibit-verify && -f bin/exhibit-verify.html ]]; then
	echo "Nothing is built, and only the owner of this folder builds here, with go on PATH." >&2
	echo 'hint: run `make build` as that user, and then this again' >&2
	exit 1
fi

while read -r mode source target; do
	target=$prefix/$target
	if [ "$action" = uninstall ]; then
		rm -f "$target"
	elif ! { mkdir -p "$(dirname "$target")" && install -m "$mode" "$source" "$target"; }; then
		echo 'hint: run `sudo make install`, or name a folder of yours, as in `make install PREFIX=$HOME/.local`' >&2
		exit 1
	fi
done <<-END
	755 bin/exhibit bin/exhibit
	755 bin/exhibit-verify bin/exhibit-verify
	644 bin/exhibit-verify.html share/exhibit/exhibit-verify.html
	644 deploy/completion/exhibit.bash share/bash-completion/completions/exhibit
	644 deploy/completion/exhibit.bash share/bash-completion/completions/exhibit-verify
	644 deploy/completion/exhibit.fish share/fish/vendor_completions.d/exhibit.fish
	644 deploy/completion/exhibit.fish share/fish/vendor_completions.d/exhibit-verify.fish
	644 deploy/completion/_exhibit share/zsh/site-functions/_exhibit
END

if [ "$action" = install ]; then
	echo "Installed $(bin/exhibit --version) in $prefix."
	[[ -n ${DESTDIR:-} || :$PATH: == *":$prefix/bin:"* ]] || echo "Add $prefix/bin to PATH."
fi
