feedline_sources(admin_sources cache_admin)
add_executable(cache_admin ${admin_sources})
target_link_libraries(cache_admin PRIVATE feedline_cache)
add_dependencies(cache_admin cache_server)
install(TARGETS cache_admin DESTINATION bin)

# MindSpore's name for the same command since its release 2.5.
add_custom_command(TARGET cache_admin POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink cache_admin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dataset-cache)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dataset-cache DESTINATION bin)
