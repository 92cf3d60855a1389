feedline_sources(test_sources tests)
list(FILTER test_sources EXCLUDE REGEX "/tests/([a-z]+/preload|faults|fuzz|pipeline/program|streams/trainer|support/tsan)/")
add_executable(feedline_tests ${test_sources})
target_link_libraries(feedline_tests PRIVATE feedline_objects feedline_base)
if(FEEDLINE_SANITIZE MATCHES thread)
  target_sources(feedline_tests PRIVATE support/tsan/runner.c)
  target_include_directories(feedline_tests PRIVATE support/tsan)
else()
  target_link_libraries(feedline_tests PRIVATE PkgConfig::criterion)
endif()
# Criterion's Test() macro defines functions that have no prototype.
target_compile_options(feedline_tests PRIVATE -Wno-missing-prototypes)

# Preloaded ahead of any sanitizer's library, so they must not need one.
add_library(interrupt MODULE cache/preload/interrupt.c)
add_library(many_cpus MODULE pipeline/preload/many_cpus.c)
foreach(preloaded IN ITEMS interrupt many_cpus)
  target_compile_options(${preloaded} PRIVATE -fno-sanitize=all)
  target_link_options(${preloaded} PRIVATE -fno-sanitize=all)
endforeach()

add_executable(show_ranks pipeline/program/main.c)
target_link_libraries(show_ranks PRIVATE feedline_objects)

add_executable(test_trainer streams/trainer/main.c)
target_link_libraries(test_trainer PRIVATE feedline PkgConfig::xxhash)

# It replaces the allocator, as the sanitizers do.
if(NOT FEEDLINE_SANITIZE)
  add_library(faults SHARED faults/preload/faults.c)
  target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
  add_library(faulty_arena OBJECT ../base/arena.c)
  target_compile_definitions(faulty_arena PRIVATE FL_ARENA_CHUNK_EACH=true)
  target_link_libraries(faulty_arena PRIVATE feedline_base)
  # clang-tidy must see each file once; scripts/lint.sh says why.
  set_target_properties(faulty_arena PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_executable(faulty_run faults/program/main.c faults/program/sharing.c faults/program/table.c)
  target_link_libraries(faulty_run PRIVATE faults faulty_arena feedline_objects feedline_base)
endif()
