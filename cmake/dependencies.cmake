# Everything that is missing is reported at once, since each attempt through pip starts from nothing.
set(missing_packages "")

macro(feedline_require_found found package)
  if(NOT ${found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(feedline_require name module package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  endif()
  feedline_require_found(${name}_FOUND ${package})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
feedline_require_found(PKG_CONFIG_FOUND pkg-config)

feedline_require(event libevent libevent-dev)
feedline_require(fyaml libfyaml libfyaml-dev)
feedline_require(isal libisal libisal-dev)
feedline_require(jpeg libjpeg libjpeg-dev)
feedline_require(lmdb lmdb liblmdb-dev)
feedline_require(lz4 liblz4 liblz4-dev)
feedline_require(mpack mpack libmpack-dev)
feedline_require(png libpng libpng-dev)
feedline_require(sqlite sqlite3 libsqlite3-dev)
feedline_require(webp libwebp libwebp-dev)
feedline_require(webpdemux libwebpdemux libwebp-dev)
feedline_require(xxhash libxxhash libxxhash-dev)
feedline_require(yajl yajl libyajl-dev)
feedline_require(zlib zlib zlib1g-dev)
feedline_require(zstd libzstd libzstd-dev)

find_path(CSV_INCLUDE_DIR csv.h)
find_library(CSV_LIBRARY csv)
feedline_require_found(CSV_INCLUDE_DIR libcsv-dev)
feedline_require_found(CSV_LIBRARY libcsv-dev)

# Only some systems give Snappy a file for pkg-config.
find_path(SNAPPY_INCLUDE_DIR snappy-c.h)
find_library(SNAPPY_LIBRARY snappy)
feedline_require_found(SNAPPY_INCLUDE_DIR libsnappy-dev)
feedline_require_found(SNAPPY_LIBRARY libsnappy-dev)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
feedline_require_found(DLPACK_INCLUDE_DIR libdlpack-dev)

if(FEEDLINE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
  feedline_require_found(Python_Development.Module_FOUND python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}-dev)
endif()
if(FEEDLINE_TESTS)
  feedline_require(criterion criterion libcriterion-dev)
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Libraries are missing. On Debian and Ubuntu, install them with:\n"
                      "  sudo apt-get install ${missing_packages}\n"
                      "Elsewhere, install your system's development packages for the same libraries.")
endif()
include_directories(SYSTEM ${CSV_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR} ${SNAPPY_INCLUDE_DIR})

# formats/jpeg_huffman.c compiles to nothing without this header, which would otherwise show only in the speed.
include(CheckIncludeFiles)
set(CMAKE_REQUIRED_INCLUDES ${jpeg_INCLUDE_DIRS})
check_include_files("stdio.h;jpeglib.h;jpegint.h" has_jpegint)
if(has_jpegint)
  message(STATUS "Found jpegint.h: JPEGs get the fast Huffman decoder")
else()
  unset(has_jpegint CACHE)
  set(severity WARNING)
  if(FEEDLINE_REQUIRE_JPEGINT)
    set(severity FATAL_ERROR)
  endif()
  message(${severity} "jpegint.h is missing, so JPEGs would decode more slowly. Add it from libjpeg-turbo's source, "
                      "beside jpeglib.h.")
endif()
