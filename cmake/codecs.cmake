# The loader takes any library that a process has loaded already for one of the same soname, and torchvision's
# wheels carry their own libpng, libwebp and zlib under the usual sonames. Which codec made a row would then depend on
# the order of a program's imports. So each codec is also named by its path, as an auxiliary filter: the loader looks
# there first, and goes by the soname alone if the file is gone.
if(FEEDLINE_PIN_CODECS AND NOT CMAKE_CROSSCOMPILING)
  foreach(library IN LISTS jpeg_LINK_LIBRARIES png_LINK_LIBRARIES zlib_LINK_LIBRARIES webpdemux_LINK_LIBRARIES
                           webp_LINK_LIBRARIES)
    get_filename_component(file ${library} REALPATH)
    # The link that has the soname outlasts the library's updates.
    string(REGEX MATCH "^.*/lib(jpeg|png|z|webp)[^/]*\\.so\\.[0-9]+" path ${file})
    if(path AND EXISTS ${path})
      target_link_options(feedline PRIVATE LINKER:--auxiliary=${path})
    endif()
  endforeach()
endif()
