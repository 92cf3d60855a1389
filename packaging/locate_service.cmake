# Runs while installing. systemd needs the program's absolute path, which is known only then.

get_filename_component(program "${CMAKE_INSTALL_PREFIX}/bin/cache_admin" ABSOLUTE)
get_filename_component(unit "${CMAKE_INSTALL_PREFIX}/share/systemd/user/feedline-cache.service" ABSOLUTE)
string(REPLACE "%" "%%" program "${program}")

file(READ "${CMAKE_CURRENT_LIST_DIR}/../configs/feedline-cache.service" text)
string(REPLACE "/usr/local/bin/cache_admin" "\"${program}\"" text "${text}")
file(WRITE "$ENV{DESTDIR}${unit}" "${text}")
