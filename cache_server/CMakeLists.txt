feedline_sources(server_sources cache_server)
add_executable(cache_server ${server_sources} ${PROJECT_SOURCE_DIR}/cache_admin/command_line.c)
target_link_libraries(cache_server PRIVATE feedline_cache PkgConfig::event PkgConfig::lmdb)
install(TARGETS cache_server DESTINATION bin)
