add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE feedline)

add_executable(make_samples make_samples.c)
target_link_libraries(make_samples PRIVATE PkgConfig::jpeg)
