# One Debian package of the whole installed tree: `make deb`.

set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The feedline project" CACHE STRING "Who answers for the .deb")
set(CPACK_PACKAGE_DESCRIPTION "It turns image folders and TFRecord files into training batches. This package has
the commands, the cache server, and the C library with its header.")
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev) # feedline.h includes its header.

# Otherwise the staging folder is the prefix, and the systemd unit would name it.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
