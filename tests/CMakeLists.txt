feedline_require(criterion criterion libcriterion-dev)

feedline_sources(test_sources tests)
add_executable(feedline_tests ${test_sources})
target_link_libraries(feedline_tests PRIVATE feedline_objects feedline_base PkgConfig::criterion)
# Criterion's Test() macro defines functions that have no prototype.
target_compile_options(feedline_tests PRIVATE -Wno-missing-prototypes)
