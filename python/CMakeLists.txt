# The build tree holds the package as a wheel does, with links in place of copies.
set(package ${PROJECT_BINARY_DIR}/python/feedline)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS feedline/*.py feedline/*.pyi feedline/py.typed)
foreach(path IN LISTS modules ITEMS ${PROJECT_BINARY_DIR}/bin)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

feedline_sources(extension_sources python/extension)
add_library(feedline_python MODULE ${extension_sources})
target_link_libraries(feedline_python PRIVATE feedline Python::Module Threads::Threads)
set_target_properties(feedline_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                                 LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH OFF)

add_executable(launcher launcher/launcher.c)
set_target_properties(launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/launcher)
