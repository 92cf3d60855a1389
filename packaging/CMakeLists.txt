# What an installed tree holds besides the library and the programs. Each part finds the others from its own place.

install(DIRECTORY ../include/feedline DESTINATION include)
install(FILES ../configs/job.schema.json DESTINATION share/feedline)
install(FILES ../LICENSE ../README.md ../CONTRIBUTING.md DESTINATION share/doc/feedline)
install(DIRECTORY ../configs ../docs ../examples DESTINATION share/doc/feedline
        PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

configure_file(feedline.pc.in feedline.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/feedline.pc DESTINATION lib/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(feedline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES feedline-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/feedline-config-version.cmake
        DESTINATION lib/cmake/feedline)
install(EXPORT feedline NAMESPACE feedline:: FILE feedline-targets.cmake DESTINATION lib/cmake/feedline)

# bash loads a completion by the name of its command.
foreach(command feedline cache_admin dataset-cache)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${command})
endforeach()

# The pages are made by running the programs, which a cross or sanitized build may be unable to do.
if(NOT CMAKE_CROSSCOMPILING AND NOT FEEDLINE_SANITIZE)
  add_custom_command(OUTPUT man1/feedline.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_man_pages.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} "${PROJECT_DESCRIPTION}"
    DEPENDS feedline_cli cache_admin make_man_pages.sh help_to_man.awk VERBATIM)
  add_custom_target(man_pages ALL DEPENDS man1/feedline.1)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 DESTINATION share/man)
endif()

install(FILES ../configs/feedline-cache.service DESTINATION share/systemd/user)
install(SCRIPT locate_service.cmake)

include(deb.cmake)
