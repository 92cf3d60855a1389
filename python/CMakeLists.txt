# The build tree holds the package as a wheel does, with links in place of copies.
set(package ${PROJECT_BINARY_DIR}/python/feedline)
file(GLOB_RECURSE modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/feedline CONFIGURE_DEPENDS feedline/*.py feedline/*.pyi
     feedline/py.typed)
foreach(name IN LISTS modules)
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/feedline/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

feedline_sources(extension_sources python/extension)
add_library(feedline_python MODULE ${extension_sources})
target_link_libraries(feedline_python PRIVATE feedline Python::Module Threads::Threads)
set_target_properties(feedline_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                                 LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH OFF)

add_executable(launcher launcher/launcher.c)
set_target_properties(launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/launcher)
