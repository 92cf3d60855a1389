# What a wheel holds besides Python files. The package has an installed tree's bin/ and lib/ inside it.

set_target_properties(feedline_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS feedline_python DESTINATION feedline COMPONENT wheel)
install(FILES ${PROJECT_SOURCE_DIR}/configs/job.schema.json DESTINATION feedline COMPONENT wheel)

# Until a wheel is repaired it uses the system's libraries, which may be outside the loader's path.
set_target_properties(feedline feedline_cli cache_admin cache_server PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# A wheel cannot hold links, so the library is a single file.
set_property(TARGET feedline PROPERTY VERSION)
install(TARGETS feedline LIBRARY DESTINATION feedline/lib COMPONENT wheel NAMELINK_SKIP)
install(TARGETS feedline_cli cache_admin cache_server DESTINATION feedline/bin COMPONENT wheel)
foreach(command feedline cache_admin dataset-cache cache_server)
  install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ${command} COMPONENT wheel)
endforeach()
