# shellcheck shell=sh
# The files that a program's DEB and RPM have in common, and the list of what is linked in. For scripts/package.

summary() {
  case $1 in
    drover) echo "Node agent that joins a host to an RKE2 cluster" ;;
    drover-hub) echo "Management server for drover nodes" ;;
  esac
}

description() {
  case $1 in
    drover) echo "drover applies the plans of Rancher or drover-hub, and says why whenever
a join stalls. Nothing starts until \"drover join\" is run." ;;
    drover-hub) echo "drover-hub enrolls hosts, sends each its plan and shows their progress,
for sites without Rancher. Nothing starts until its unit is enabled." ;;
  esac
}

# Usage: linked_list ARCH...
linked_list() {
  echo "Besides drover (Apache-2.0), the binaries contain these libraries. They use the host's glibc and libsystemd."
  echo
  printf '%-16s %-6s %-24s %-11s %s\n' Library Arch Version In Licence
  grep -v '^#' packaging/linked.tsv | while IFS='	' read -r name licence package users; do
    for arch; do
      printf '%-16s %-6s %-24s %-11s %s\n' "$name" "$arch" "$(linked_version "$package" "$arch")" "$users" "$licence"
    done
  done
}

linked_version() {
  if [ -n "${unportable:-}" ]; then
    dpkg-query -W -f '${Version}' "$(echo "$1" | sed 's/^-$/libstdc++6/')"
  else
    awk -v name="$1" '$1 == (name == "-" ? "libstdc++" : name) { print $2 }' "/var/cache/drover-dev/sysroot-$2/versions"
  fi
}

# Those licences, but for Boost's, ask that their notices go with a binary. Debian keeps them with each package.
linked_notices() {
  awk -F '\t' '/^[^#]/ && $3 != "-" && $2 != "BSL-1.0" { print $1, $3 }' packaging/linked.tsv |
    while read -r name package; do
      printf '==== %s ====\n\n' "$name"
      cat "/usr/share/doc/$package/copyright"
      echo
    done
}

# Usage: stage_files PROGRAM BINARY NATIVE-BINARY ROOT   The native one, which runs here, describes its commands.
stage_files() {
  share=$4/usr/share
  install -D -m 755 "$2" "$4/usr/bin/$1"
  install -D -m 644 "systemd/$1.service" "$4/usr/lib/systemd/system/$1.service"
  mkdir -p "$share/man/man1" "$share/bash-completion/completions" "$share/doc/$1"
  env -i "$3" generate man >"$share/man/man1/$1.1"
  gzip -9n "$share/man/man1/$1.1"
  env -i "$3" generate bash >"$share/bash-completion/completions/$1"
  cp -R docs/*.md docs/reference "$share/doc/$1"
  case $1 in
    drover) install -D -m 644 systemd/drover.catalog "$4/usr/lib/systemd/catalog/drover.catalog" ;;
    drover-hub)
      install -D -m 644 systemd/drover-hub.sysusers "$4/usr/lib/sysusers.d/drover-hub.conf"
      # It may come to hold a proxy's password.
      install -D -m 600 systemd/drover-hub.default "$4/etc/default/drover-hub"
      install -d "$4/etc/drover-hub"
      ;;
  esac
}
