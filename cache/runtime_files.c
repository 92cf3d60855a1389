#include "cache/runtime_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/protocol.h"

#define OTHER_DIRECTORY "set FEEDLINE_RUNTIME_DIR to another directory"

static fl_status make_private(const char *directory, fl_error *err)
{
    struct stat status;
    if ((mkdir(directory, 0700) != 0 && errno != EEXIST) || lstat(directory, &status) != 0)
        return fl_fail(err, FL_ERR_CACHE, "cannot make '%s' for the cache's socket: %s; " OTHER_DIRECTORY,
                       directory, fl_strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return fl_fail(err, FL_ERR_CACHE,
                       "'%s' must be a directory of yours with mode 700; remove it, or " OTHER_DIRECTORY,
                       directory);
    return FL_OK;
}

fl_status fl_runtime_files_find(int port, fl_runtime_files *files, fl_error *err)
{
    *files = (fl_runtime_files){ .socket.sun_family = AF_UNIX };
    /* Not TMPDIR or XDG_RUNTIME_DIR: they differ between one user's logins and batch jobs. */
    char directory[sizeof files->socket.sun_path - sizeof "/cache_server_p65535" + 1];
    const char *chosen = getenv("FEEDLINE_RUNTIME_DIR");
    if (!chosen || !*chosen)
        snprintf(directory, sizeof directory, "/tmp/feedline-%u", (unsigned)geteuid());
    else if (chosen[0] == '/' && strlen(chosen) < sizeof directory)
        snprintf(directory, sizeof directory, "%s", chosen);
    else
        return fl_fail(err, FL_ERR_CACHE,
                       "FEEDLINE_RUNTIME_DIR must be an absolute path of at most %zu bytes, but is '%s'",
                       sizeof directory - 1, chosen);
    char *socket_path = files->socket.sun_path;
    snprintf(socket_path, sizeof files->socket.sun_path, "%s/cache_server_p%hu", directory, (uint16_t)port);
    files->lock = fl_phrase_of("%s.lock", socket_path);
    files->log_directory = fl_phrase_of("%s/log", directory);
    files->log = fl_phrase_of("%s/log/cache_server_p%d.log", directory, port);
    files->ranks = fl_phrase_of("%s/ranks.lock", directory);
    return make_private(directory, err);
}

fl_status fl_default_port(int *port, fl_error *err)
{
    const char *text = getenv("MS_CACHE_PORT");
    char *end = "";
    long number = text && *text ? strtol(text, &end, 10) : FL_DEFAULT_PORT;
    if (*end || number < FL_MIN_PORT || number > FL_MAX_PORT)
        return fl_fail(err, FL_ERR_CACHE, "MS_CACHE_PORT must be a number from %d to %d, but is '%s'",
                       FL_MIN_PORT, FL_MAX_PORT, text);
    *port = (int)number;
    return FL_OK;
}
