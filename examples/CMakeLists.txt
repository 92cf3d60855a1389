add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE feedline)
