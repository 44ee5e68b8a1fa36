#!/bin/sh
# Fetches drover, verifies it, and runs `drover join` with the arguments given:
#
#   curl -fL HUB/install.sh | sudo sh -s - --server HUB --token TOKEN --ca-checksum SUM --worker
#
# join puts the binary in place once the server has accepted this host, so a failure leaves nothing behind.
# The braces make sh read to the last line before it runs any: a copy that was cut off does nothing.
{
set -eu

# The hub fills these in when it serves the script.
base_url=''
sha256_amd64=''
sha256_arm64=''
key_pin=''

die() {
  printf 'drover install: %s\n' "$1" >&2
  exit 1
}

choose_binary() {
  case $(uname -m) in
    x86_64 | amd64) architecture=amd64 expected=$sha256_amd64 ;;
    aarch64 | arm64) architecture=arm64 expected=$sha256_arm64 ;;
    *) die "there is no drover for $(uname -m) processors, only for amd64 and arm64." ;;
  esac
  [ -n "$base_url" ] || die "this copy names no binary. Use the command from: drover-hub join-command ROLE-FLAGS"
  [ -n "$expected" ] || die "the server has no drover for $architecture. Install it here by hand, and run: drover join"
  url=$base_url/drover-linux-$architecture
}

# Hardened hosts mount /tmp noexec.
make_folder() {
  for parent in "${TMPDIR:-/tmp}" /var/tmp /var/lib /run; do
    folder=$(mktemp -d "$parent/drover.XXXXXX" 2>/dev/null) || continue
    printf '#!/bin/sh\n' >"$folder/drover" && chmod 700 "$folder/drover" && "$folder/drover" 2>/dev/null && return
    rm -rf "$folder"
  done
  die "found no folder to run a program from. Set TMPDIR to one that is not mounted noexec."
}

download() {
  # With a pin, the server's key is what is checked, in place of its certificate.
  curl -gfsSL --connect-timeout 30 --speed-time 60 --speed-limit 1 --retry 3 \
    ${key_pin:+--insecure --pinnedpubkey "sha256//${key_pin#sha256//}"} -o "$folder/drover" "$url" ||
    die "could not download $url. Check the way to that server and the proxy variables, and run the command again."
  actual=$(sha256sum <"$folder/drover")
  [ "${actual%% *}" = "$expected" ] ||
    die "$url has the SHA-256 ${actual%% *}, not $expected. Nothing was installed. Run the command again; if this stays, something between here and the server changes downloads."
}

# Tokens move to the environment, which other users cannot read.
join_with() {
  binary=$1 previous=''
  shift
  for argument; do
    shift
    case $previous in
      -t | --token) export CATTLE_TOKEN="$argument" && argument='' ;;
      --report-token) export DROVER_REPORT_TOKEN="$argument" && argument='' ;;
    esac
    set -- "$@" "$argument"
    previous=$argument
  done
  "$binary" join --install "$@"
}

[ "$(id -u)" = 0 ] || die "this must run as root. Put sudo before sh."
if [ -x /usr/bin/drover ]; then
  join_with /usr/bin/drover "$@" # a package's, which is its package manager's to replace
  exit
fi
for tool in curl sha256sum mktemp; do
  command -v "$tool" >/dev/null || die "$tool is missing. Install it, and run the command again."
done
choose_binary
folder=''
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM
make_folder
download
join_with "$folder/drover" "$@"
}
