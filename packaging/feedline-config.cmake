# Where /lib is a link to /usr/lib, CMake may find this file through it, and the prefix is still /usr.
get_filename_component(_feedline_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_feedline_folder}/feedline-targets.cmake")
unset(_feedline_folder)
