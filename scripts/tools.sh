#!/usr/bin/env bash
# Gets the programs that the demo, the tests, the linter and `make dist` need. What is
# installed is used as it is; the rest is fetched at a pinned version and
# linked into .tools/bin.
#
# usage: scripts/tools.sh test|servers|lint|PROGRAM...
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH

# Postgres goes outside the clone, where an installed exhibit finds it from any
# folder (see internal/install/local/pgbin). Under root it runs as another user, who
# cannot enter root's home.
if [ "$(id -u)" = 0 ]; then
	postgres_home=/var/cache/exhibit/postgres
else
	postgres_home=${XDG_CACHE_HOME:-$HOME/.cache}/exhibit/postgres
fi

lint_version=2.12.2

# origin prints how to get a program: a method and its pinned package.
origin() {
	case $1 in
	postgres) echo conda postgresql=18.6 ;;
	redis-server) echo conda redis-server=8.8.0 ;;
	minio) echo conda minio-server=2025.01.20.14.49.07 ;;
	golangci-lint) echo conda golangci-lint=$lint_version ;;
	goreleaser) echo conda goreleaser=2.11.2 ;;
	docker-compose) echo conda docker-compose=5.5.1 ;;
	moto_server) echo conda moto=5.1.22 ;;
	cfn-lint) echo conda cfn-lint=1.47.1 ;;
	prometheus) echo conda prometheus=2.34.0 ;;
	duckdb) echo conda duckdb-cli=1.5.1 ;;
	vault) echo conda vault=2.0.1 ;;
	age) echo conda age=1.3.1 ;;
	kube-apiserver) echo conda kubernetes-server=1.34.3 ;;
	etcd) echo conda etcd=3.4.16 ;;
	zip | unzip) echo conda "$1" ;;
	kinesalite) echo npm kinesalite@3.3.3 ;;
	influxd) echo go github.com/influxdata/influxdb/cmd/influxd@v1.8.10 ;;
	victoria-logs) echo go github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs@v1.52.2 ;;
	aws-lambda-rie) echo go github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d ;;
	*) return 1 ;;
	esac
}

have() { command -v "$1" >/dev/null; }

# open_to_others reports whether any user can reach the folder.
open_to_others() {
	local dir
	dir=$(cd "$1" && pwd -P)
	while [ "$dir" != / ]; do
		[ -n "$(find "$dir" -maxdepth 0 -perm -001)" ] || return 1
		dir=$(dirname "$dir")
	done
}

have_postgres() {
	local dir major dirs
	IFS=: read -ra dirs <<<"$PATH"
	dirs+=(/usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql@*/bin "$postgres_home/bin" /var/cache/exhibit/postgres/bin)
	[ -z "${EXHIBIT_POSTGRES_BIN:-}" ] || return 0
	for dir in "${dirs[@]}"; do
		[ -x "$dir/postgres" ] || continue
		dir=$(dirname "$(readlink -f "$dir/postgres")")
		[ -x "$dir/initdb" ] || continue
		[ "$(id -u)" != 0 ] || open_to_others "$dir" || continue
		major=$("$dir/postgres" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/') || continue
		[ "$major" -lt 15 ] || return 0
	done
	return 1
}

# fetched reports whether .tools holds the pinned conda package. Some of those
# builds do not know their own version.
fetched() {
	local package
	package=$(origin "$1" | cut -d' ' -f2)
	[ -x "$tools/bin/$1" ] && compgen -G "$tools/$1/conda-meta/${package/=/-}-*.json" >/dev/null
}

installed() {
	! fetched "$1" || return 0
	case $1 in
	postgres) have_postgres ;;
	golangci-lint) [[ $(golangci-lint version 2>/dev/null) == *"version $lint_version "* ]] ;;
	# A version manager's stand-in can be on PATH without the program behind it.
	moto_server | cfn-lint) "$1" --help >/dev/null 2>&1 ;;
	docker-compose) [[ $(docker-compose version --short 2>/dev/null) =~ ^v?([2-9]|[1-9][0-9])\. ]] ;;
	# An older one does not know every setting of .goreleaser.yaml.
	goreleaser) [[ $(goreleaser --version 2>/dev/null) =~ GitVersion:\ +v?2\.[1-9][0-9] ]] ;;
	*) have "$1" ;;
	esac
}

# conda_create makes an environment, readable by all, from conda-forge alone.
conda_create() {
	local manager prefix=$1
	shift
	for manager in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
		have "$manager" || continue
		echo "fetching $* into $prefix" >&2
		rm -rf "$prefix"
		(umask 022 && mkdir -p "$(dirname "$prefix")" &&
			"$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2) && return
		rm -rf "$prefix"
		return 1
	done
	return 1
}

fetch() {
	local program=$1 method package prefix=$tools/$1
	read -r method package <<<"$(origin "$program")"
	mkdir -p "$tools/bin"
	case $method in
	conda)
		if [ "$program" = postgres ]; then
			conda_create "$postgres_home" "$package"
			return
		fi
		local packages=("$package")
		# cfn-lint's SAM transform does not work on Python 3.14.
		case $program in cfn-lint | moto_server) packages+=(python=3.12) ;; esac
		conda_create "$prefix" "${packages[@]}" || return 1
		# This build's launcher names a module that cfn-lint no longer has.
		[ "$program" != cfn-lint ] || sed -i.orig 's/cfnlint\.__main__/cfnlint.runner/' "$prefix/bin/cfn-lint"
		ln -sf "../$program/bin/$program" "$tools/bin/"
		;;
	npm)
		have npm || return 1
		echo "fetching $package into $prefix" >&2
		npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" "$package" >&2 &&
			ln -sf "../$program/node_modules/.bin/$program" "$tools/bin/"
		;;
	go)
		echo "building $package" >&2
		CGO_ENABLED=0 GOFLAGS='' GOBIN=$tools/bin go install "$package"
		;;
	*) return 1 ;;
	esac
}

# in_container reports whether the tests can run the server in Docker instead.
in_container() {
	case $1 in postgres | redis-server | minio | moto_server) ;; *) return 1 ;; esac
	[ -n "${DOCKER_HOST:-}" ] || [ -S /var/run/docker.sock ] || return 1
	docker info >/dev/null 2>&1
}

wanted=() containers=false
for name in "$@"; do
	case $name in
	servers) wanted+=(postgres redis-server minio) containers=true ;;
	test) wanted+=(postgres redis-server minio moto_server kinesalite influxd aws-lambda-rie cfn-lint prometheus duckdb vault age zip unzip) containers=true ;;
	lint) wanted+=(golangci-lint docker-compose goreleaser) ;;
	*)
		origin "$name" >/dev/null || {
			echo "tools.sh: unknown program $name" >&2
			exit 2
		}
		wanted+=("$name")
		;;
	esac
done

lacking=
for program in "${wanted[@]}"; do
	installed "$program" || fetch "$program" || { $containers && in_container "$program"; } || lacking="$lacking $program"
done

if [ -n "$lacking" ]; then
	cat >&2 <<-END
		These programs are missing and could not be fetched:$lacking
		hint: install them, or install micromamba, mamba or conda and run this again.
		docs/development.md names the package of each (Postgres on Debian or Ubuntu: apt install postgresql).
	END
	exit 1
fi
