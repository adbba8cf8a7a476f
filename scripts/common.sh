# shellcheck shell=bash disable=SC2034 # the variables are for scripts that source this
# What ./run and the scripts beside this file share.

root=$(realpath "${BASH_SOURCE[0]%/*}/..")
build=$root/build

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so make sure that you have what it calls: $*"
        return
    fi
    local installed package missing=()
    # shellcheck disable=SC2016 # the format is dpkg-query's to expand
    installed=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ' "$@" 2>/dev/null) || true
    for package; do
        [[ $installed == *" $package=installed "* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "as root, run: apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2 </dev/null
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 </dev/null
}
