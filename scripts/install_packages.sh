#!/bin/sh
# install_packages.sh GROUP...: install the system packages that these groups need and that are missing.
set -eu

# GROUP, the Debian package, and a command that succeeds if its content is there by any means.
needs() {
    cat <<'END'
build gcc             command -v cc
build libc6-dev       has_header stdio.h
build cmake           command -v cmake
build pkg-config      command -v pkg-config
build libcsv-dev      has_header csv.h
build libcurl4-openssl-dev pkg-config libcurl
build libdlpack-dev   has_header dlpack/dlpack.h
build libevent-dev    pkg-config libevent
build libexpat1-dev   pkg-config expat
build libfyaml-dev    pkg-config libfyaml
build libgif-dev      has_header gif_lib.h
build libisal-dev     pkg-config libisal
build libjpeg-dev     pkg-config libjpeg
build liblmdb-dev     pkg-config lmdb
build liblz4-dev      pkg-config liblz4
build libminizip-dev  pkg-config minizip
build libmpack-dev    pkg-config mpack
build libpng-dev      pkg-config libpng
build libsnappy-dev   has_header snappy-c.h
build libsqlite3-dev  pkg-config sqlite3
build libssl-dev      pkg-config libcrypto
build libtiff-dev     pkg-config libtiff-4
build libutf8proc-dev pkg-config libutf8proc
build libwebp-dev     pkg-config libwebpdemux
build libxxhash-dev   pkg-config libxxhash
build libyajl-dev     pkg-config yajl
build libzstd-dev     pkg-config libzstd
build zlib1g-dev      pkg-config zlib
python python3-venv   python3 -m ensurepip --version
python python3-dev    has_python_header
python ca-certificates test -d /etc/ssl/certs
test  libcriterion-dev pkg-config criterion
test  strace          command -v strace
test  systemd-standalone-tmpfiles command -v systemd-tmpfiles
test  hostname        command -v hostname
test  ccache          command -v ccache
test  g++             command -v c++
test  groff-base      command -v groff
test  openmpi-bin     command -v ompi_info
test  mpich           command -v mpiexec.hydra
deb   dpkg-dev        where_dpkg_is command -v dpkg-shlibdeps
deb   file            command -v file
git   git             command -v git
clang clang           command -v clang
aarch64 gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
aarch64 qemu-user     command -v qemu-aarch64
engines dataset-fashion-mnist test -d /usr/share/datasets/fashion-mnist
lint  clang-format    command -v clang-format
lint  clang-tidy      command -v clang-tidy
fuzz  libclang-rt-dev has_libfuzzer
coverage llvm         command -v llvm-cov
bench time            test -x /usr/bin/time
END
}

has_header() {
    echo "#include <$1>" | cc -E -
}

where_dpkg_is() {
    ! command -v dpkg || "$@"
}

has_libfuzzer() {
    ls "$(clang -print-runtime-dir)"/libclang_rt.fuzzer*
}

has_python_header() {
    test -f "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

missing=$(needs | while read -r group package probe; do
    case " $* " in
    *" $group "*) $probe >/dev/null 2>&1 </dev/null || printf ' %s' "$package" ;;
    esac
done)
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "These are missing, by their Debian names:$missing" >&2
    echo "Install your system's packages for them, and run make again." >&2
    exit 1
fi
as_root=
if [ "$(id -u)" -ne 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing missing packages${as_root:+ through sudo}:$missing"
# One unreachable third-party list must not stop the install, which says for itself if it cannot go on.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
