# feedline_late_library(NAME LIBRARY...): lib/libfeedline_NAME.so, which has no code and only links those libraries.
# base/late_library.h opens it at first use. Unlike a dlopen() by soname, this shows the dependency to auditwheel and
# to dpkg-shlibdeps, and still works once a wheel has renamed its copies.
function(feedline_late_library name)
  set(source ${PROJECT_BINARY_DIR}/late_library.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "typedef int nothing;\n")
  add_library(feedline_${name} MODULE ${source})
  target_link_options(feedline_${name} PRIVATE LINKER:--no-as-needed)
  foreach(library IN LISTS ARGN)
    target_link_libraries(feedline_${name} PRIVATE ${library})
    if(TARGET ${library})
      target_include_directories(feedline_objects SYSTEM PUBLIC
                                 $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
    endif()
  endforeach()
  set_target_properties(feedline_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(feedline_objects feedline_${name})
  if(SKBUILD)
    set_target_properties(feedline_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS feedline_${name} DESTINATION feedline/lib COMPONENT wheel)
  else()
    install(TARGETS feedline_${name} DESTINATION lib)
  endif()
endfunction()

feedline_late_library(tiff PkgConfig::tiff)
feedline_late_library(gif ${GIF_LIBRARY})
feedline_late_library(zip ${minizip_LINK_LIBRARIES})
feedline_late_library(http PkgConfig::curl PkgConfig::crypto)
