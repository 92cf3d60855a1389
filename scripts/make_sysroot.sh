#!/bin/sh
# make_sysroot.sh FOLDER ARCHITECTURE PACKAGE...: unpack another architecture's Debian packages, with all they
# depend on, unless they are there. apt keeps its state in FOLDER, so the system's stays as it is.
set -eu
mkdir -p "$1"
root=$(realpath "$1") architecture=$2
shift 2

exec 9>"$root.lock"
flock 9
[ "$(cat "$root/unpacked" 2>/dev/null)" = "$*" ] && exit 0
echo "Unpacking libraries for $architecture in $root"
mkdir -p "$root/apt/lists/partial" "$root/apt/archives/partial"
cat >"$root/apt/config" <<END
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
APT::Sandbox::User "$(id -un)";
Dir::State "$root/apt";
Dir::State::status "/dev/null";
Dir::Cache "$root/apt";
Debug::NoLocking "true";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
# One unreachable third-party list must not stop the download, which says for itself if it cannot go on.
apt-get -c "$root/apt/config" update -qq || true
apt-get -c "$root/apt/config" install -qq --download-only --no-install-recommends "$@"
for package in "$root"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done
rm -rf "$root/apt"

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$*" >"$root/unpacked"
