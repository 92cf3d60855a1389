cmake_minimum_required(VERSION 3.18)
project(feedline VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Fast, reproducible training batches, with a cache that every process on the machine shares")

option(FEEDLINE_TESTS "Build the C tests" OFF)
option(FEEDLINE_PYTHON "Build the Python package, in python/ under the build folder" OFF)
option(FEEDLINE_REQUIRE_JPEGINT "Fail if the fast JPEG decoder cannot be built" OFF)
option(FEEDLINE_PIN_CODECS "Load the codecs from where the build found them, whatever else a process has loaded" ON)
option(FEEDLINE_WERROR "Treat warnings as errors" OFF)
set(FEEDLINE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O3 -g")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed tree's shape, so the library finds the cache server the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
# Otherwise CMake pads the path with empty entries, each of which means the current directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# Contracted multiply-adds would make the output depend on the CPU.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-unused-parameter -Wno-missing-field-initializers)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 FL_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
if(FEEDLINE_WERROR)
  add_compile_options(-Werror)
endif()
if(FEEDLINE_SANITIZE)
  add_compile_options(-O1 -fsanitize=${FEEDLINE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FEEDLINE_SANITIZE})
endif()

include(cmake/dependencies.cmake)

function(feedline_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# What any program needs. The library, the cache's programs and the command all link it.
feedline_sources(base_sources base)
add_library(feedline_base STATIC ${base_sources})
target_link_libraries(feedline_base PUBLIC PkgConfig::fyaml PkgConfig::xxhash Threads::Threads m ${CMAKE_DL_LIBS})
target_link_libraries(feedline_base PRIVATE ${utf8proc_LINK_LIBRARIES})

# What the library shares with the cache's programs.
feedline_sources(cache_sources model cache)
add_library(feedline_cache STATIC ${cache_sources})
target_link_libraries(feedline_cache PUBLIC feedline_base)

# The rest of the library. The C tests link these objects, to reach what is not exported.
feedline_sources(library_sources storage formats readers writers ops pipeline)
add_library(feedline_objects OBJECT ${library_sources})
target_link_libraries(feedline_objects PUBLIC feedline_cache ${CSV_LIBRARY} PkgConfig::jpeg PkgConfig::png PkgConfig::zlib PkgConfig::isal)
target_link_libraries(feedline_objects PUBLIC PkgConfig::webp PkgConfig::webpdemux)
target_link_libraries(feedline_objects PUBLIC PkgConfig::yajl PkgConfig::expat)
target_link_libraries(feedline_objects PUBLIC ${SNAPPY_LIBRARY} PkgConfig::zstd PkgConfig::lz4)
target_link_libraries(feedline_objects PUBLIC PkgConfig::mpack PkgConfig::sqlite)
include(cmake/late_libraries.cmake)

add_library(feedline SHARED)
target_link_libraries(feedline PRIVATE feedline_objects)
set(exports ${PROJECT_SOURCE_DIR}/packaging/libfeedline.map)
target_link_options(feedline PRIVATE -Xlinker --version-script=${exports} LINKER:--no-undefined-version)
set_target_properties(feedline PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
include(cmake/codecs.cmake)
install(TARGETS feedline EXPORT feedline DESTINATION lib INCLUDES DESTINATION include)

add_subdirectory(cache_server)
add_subdirectory(cache_admin)
add_subdirectory(cli)
add_subdirectory(examples)
if(FEEDLINE_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  include(packaging/wheel.cmake)
else()
  add_subdirectory(packaging)
endif()
if(FEEDLINE_SANITIZE MATCHES fuzzer)
  feedline_sources(fuzz_sources tests/fuzz cache_server)
  list(FILTER fuzz_sources EXCLUDE REGEX "/main\\.c$")
  add_executable(fuzz_targets ${fuzz_sources})
  target_link_libraries(fuzz_targets PRIVATE feedline_objects feedline_cache PkgConfig::event PkgConfig::lmdb)
  target_link_options(fuzz_targets PRIVATE -fsanitize=fuzzer LINKER:--wrap=fl_stamp_settle)
endif()
if(FEEDLINE_TESTS)
  add_subdirectory(tests)
endif()

# What `make bench` loads into its peers' processes.
add_library(bench_floors MODULE EXCLUDE_FROM_ALL bench/floors.c)
add_library(bench_slow_open MODULE EXCLUDE_FROM_ALL bench/slow_open.c)
add_executable(delay EXCLUDE_FROM_ALL bench/delay.c)
target_link_libraries(bench_floors PRIVATE PkgConfig::jpeg)
set_target_properties(bench_floors bench_slow_open PROPERTIES C_VISIBILITY_PRESET default)
