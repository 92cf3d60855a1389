#!/bin/sh
# make_wheel.sh PYTHON_TOOLS: build, in build/dist, the source distribution and a wheel that carries the
# libraries it needs.
set -eu
PATH=$1:$PATH
steps=build/wheel/steps

rm -rf build/dist $steps
mkdir -p build/dist
# In an isolated environment, each build would start from nothing. With the compiler, flags and depth of build/, it
# gets the tested objects from ccache.
CC=${CC:-cc} pyproject-build --quiet --no-isolation --sdist --wheel --outdir $steps -C build-dir=build-wheel \
    -C cmake.build-type=RelWithDebInfo -C install.strip=true -C cmake.define.FEEDLINE_REQUIRE_JPEGINT=ON \
    -C cmake.define.FEEDLINE_PIN_CODECS=OFF
# auditwheel counts on the system for libexpat.so.1, which slim images lack. By its full name it is copied too.
wheel unpack --dest $steps/plain $steps/*.whl
expat=$(basename "$(realpath "$(pkg-config --variable=libdir expat)/libexpat.so")")
patchelf --replace-needed libexpat.so.1 "$expat" $steps/plain/*/feedline/lib/libfeedline.so.0
wheel pack --dest-dir $steps $steps/plain/*
auditwheel repair --exclude libjbig.so.0 --wheel-dir $steps/repaired $steps/*.whl
wheel unpack --dest $steps/unpacked $steps/repaired/*.whl
libraries=$(echo $steps/unpacked/*)
${CC:-cc} -shared -fPIC -s -o "$libraries/feedline/lib/libfeedline_no_jbig.so" packaging/no_jbig.c
patchelf --replace-needed libjbig.so.0 libfeedline_no_jbig.so "$libraries"/feedline.libs/libtiff-*
patchelf --force-rpath --set-rpath '$ORIGIN:$ORIGIN/../feedline/lib' "$libraries"/feedline.libs/libtiff-*
python packaging/add_notices.py $steps/unpacked/*
wheel pack --dest-dir build/dist $steps/unpacked/*
mv $steps/*.tar.gz build/dist
