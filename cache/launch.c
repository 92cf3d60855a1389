#include "cache/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/late_library.h"

#define DEFAULT_IDLE_SECONDS 1800
#define START_TIMEOUT (60 * FL_SECOND)

static const char program_name[] = "cache_server";

fl_status fl_find_server_program(char path[PATH_MAX], fl_error *err)
{
    char own_file[PATH_MAX];
    if (!fl_find_own_file(own_file))
        return fl_fail(err, FL_ERR_CACHE, "cannot tell where feedline is installed: %s", fl_strerror(errno));
    const char *directory = dirname(own_file);
    static const char *const places[] = { "", "/../bin" };
    for (size_t i = 0; i < FL_COUNT_OF(places); i++)
        if (snprintf(path, PATH_MAX, "%s%s/%s", directory, places[i], program_name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return FL_OK;
    return fl_fail(err, FL_ERR_CACHE, "there is no program '%s'; install feedline again", path);
}

/* The server closes the descriptors that it inherits, changes directory and detaches by itself. */
static int spawn(char *const arguments[], int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    int number = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (number == 0)
        number = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (number == 0)
        number = posix_spawn(pid, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* One line is enough, and the end of the pipe may never come if another thread has forked meanwhile. */
static int read_first_line(int fd, fl_deadline deadline, char *line, size_t capacity)
{
    for (size_t used = 0; used + 1 < capacity && !strchr(line, '\n');) {
        int number = fl_await(fd, POLLIN, deadline);
        if (number != 0)
            return number;
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, line + used, capacity - 1 - used));
        if (count <= 0)
            break;
        used += (size_t)count;
    }
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

/* Wait until it is ready. Losing the race to another process is no failure, but leaves `started` false. */
static fl_status launch_server(int port, int idle_seconds, fl_deadline deadline, bool *started, fl_error *err)
{
    char program[PATH_MAX], port_text[16], idle_text[16], said[1024] = "";
    fl_status status = fl_find_server_program(program, err);
    if (status != FL_OK)
        return status;
    snprintf(port_text, sizeof port_text, "%d", port);
    snprintf(idle_text, sizeof idle_text, "%d", idle_seconds);
    char *const arguments[] = { program, "--start", "--port", port_text, "--idle_timeout", idle_text, NULL };

    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0)
        return fl_fail(err, FL_ERR_CACHE, "cannot start '%s': %s", program, fl_strerror(errno));
    pid_t pid = 0;
    int number = spawn(arguments, output[1], &pid);
    close(output[1]);
    if (number == 0) {
        number = read_first_line(output[0], deadline, said, sizeof said);
        if (number != 0)
            kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    }
    close(output[0]);

    if (number == ECANCELED)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    *started = strstr(said, FL_STARTED_TEXT) != NULL;
    if (*started || strstr(said, FL_ALREADY_RUNNING_TEXT))
        return FL_OK;
    const char *cause = number != 0 ? fl_strerror(number) : said[0] ? said : "it ended without a word";
    return fl_fail(err, FL_ERR_CACHE, "cannot start '%s': %s", program, cause);
}

static fl_status start_server(const fl_first_call *call, fl_environment *environment, fl_deadline deadline,
                              fl_error *err)
{
    const char *text = getenv("FEEDLINE_CACHE_IDLE_TIMEOUT");
    char *end = "";
    long seconds = text && *text ? strtol(text, &end, 10) : DEFAULT_IDLE_SECONDS;
    if (*end || seconds < 1 || seconds > INT_MAX)
        return fl_fail(err, FL_ERR_CACHE,
                       "FEEDLINE_CACHE_IDLE_TIMEOUT must be 1 or more seconds, but is '%s'", text);
    bool started = false;
    fl_status status = launch_server(call->port, (int)seconds, deadline, &started, err);
    bool in_minutes = seconds >= 120 && seconds % 60 == 0;
    if (started)
        fl_warn(environment,
                "started a cache server on port %d; it exits after %ld %s without clients, or with "
                "`cache_admin --stop -p %d`",
                call->port, in_minutes ? seconds / 60 : seconds, in_minutes ? "minutes" : "s", call->port);
    return status;
}

static int ask(const fl_first_call *call, const fl_runtime_files *files, fl_environment *environment,
               int *socket, fl_reply *reply)
{
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, &environment->cancelled);
    int number = fl_connect(files, deadline, socket);
    if (number != 0)
        return number;
    number = fl_call_server(*socket, call->kind, call->body, call->size, deadline, reply);
    if (number != 0) {
        fl_reply_free(reply);
        close(*socket);
        *socket = -1;
    }
    return number;
}

/* A server that is just leaving resets the connection; the next round then starts a new one. */
static bool means_no_server(int number)
{
    return number == ECONNREFUSED || number == ECONNRESET;
}

fl_status fl_contact_server(const fl_first_call *call, fl_environment *environment, int *socket,
                            fl_reply *reply, fl_error *err)
{
    fl_runtime_files files;
    fl_status status = fl_runtime_files_find(call->port, &files, err);
    if (status != FL_OK)
        return status;
    fl_deadline deadline = fl_deadline_in(START_TIMEOUT, &environment->cancelled);
    int number = ask(call, &files, environment, socket, reply);
    while (call->may_start && means_no_server(number)) {
        status = start_server(call, environment, deadline, err);
        if (status != FL_OK)
            return status;
        number = fl_pause(deadline);
        if (number == 0)
            number = ask(call, &files, environment, socket, reply);
    }
    if (number == ECANCELED)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (means_no_server(number))
        return FL_TIMEOUT;
    if (number != 0)
        return fl_fail(err, FL_ERR_CACHE, "cannot reach the cache server on port %d: %s; see '%s'",
                       call->port, fl_strerror(number), files.log.text);
    return FL_OK;
}
