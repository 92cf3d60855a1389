#include "storage/accounts/user.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/url.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONGEST_RUN (120 * FL_SECOND)

enum {
    LARGEST_FILE = 4 << 20,
    LONGEST_OUTPUT = 64 << 10,
    TICK_MILLISECONDS = 20
};

char *fl_trim(char *text)
{
    text += strspn(text, " \t\r\n");
    for (char *end = text + strlen(text); end > text && strchr(" \t\r\n", end[-1]);)
        *--end = '\0';
    return text;
}

const char *fl_user_variable(fl_arena *arena, const char *name)
{
    const char *value = getenv(name);
    char *copy = value ? fl_arena_text(arena, value, strlen(value)) : NULL;
    return copy && *(copy = fl_trim(copy)) ? copy : NULL;
}

const char *fl_user_path(fl_arena *arena, const char *variable, const char *usual)
{
    const char *path = fl_user_variable(arena, variable), *home = getenv("HOME");
    path = path ? path : usual;
    if (!path || strncmp(path, "~/", 2) != 0)
        return path;
    return home ? fl_arena_printf(arena, "%s%s", home, path + 1) : NULL;
}

fl_status fl_user_file(fl_arena *arena, const char *path, char **text, fl_error *err)
{
    char *bytes;
    size_t length;
    *text = NULL;
    int number = path ? fl_read_file(path, LARGEST_FILE, &bytes, &length) : ENOENT;
    if (number == ENOENT || number == ENOTDIR)
        return FL_OK;
    if (number != 0)
        return fl_fail(err, FL_ERR_IO, "cannot read '%s': %s", path, fl_strerror(number));
    size_t mark = strncmp(bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    bool is_text = strlen(bytes) == length;
    char *copy = fl_arena_text(arena, bytes + mark, length - mark);
    free(bytes);
    if (!is_text)
        return fl_fail(err, FL_ERR_IO, "'%s' is UTF-16 or no text; save it as UTF-8", path);
    *text = copy ? fl_trim(copy) : NULL;
    return copy ? FL_OK : fl_fail_memory(err);
}

fl_status fl_user_endpoint(fl_arena *arena, const char *text, const char *origin, const char **endpoint,
                           fl_error *err)
{
    if (!text)
        return FL_OK;
    if (!fl_url_is_web(text) || strpbrk(text, "@?# "))
        return fl_fail(err, FL_ERR_IO, "%s must be an address such as https://HOST or http://HOST:PORT",
                       origin);
    size_t length = strlen(text);
    while (length > fl_url_origin_length(text) && text[length - 1] == '/')
        length--;
    return (*endpoint = fl_arena_text(arena, text, length)) ? FL_OK : fl_fail_memory(err);
}

static int spawn(const char *const *arguments, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int number = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (number == 0)
        number = posix_spawnp(pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* It goes by the program's end and not the pipe's, which a child forked meanwhile would hold open. */
static fl_status collect(pid_t pid, int input, const fl_environment *environment, char *output, fl_error *err)
{
    size_t used = 0;
    int result = 0;
    int64_t deadline = fl_now() + LONGEST_RUN;
    for (bool has_ended = false, is_open = true; !has_ended;) {
        poll(&(struct pollfd){ input, POLLIN }, is_open, is_open ? TICK_MILLISECONDS : 1);
        has_ended = waitpid(pid, &result, WNOHANG) != 0;
        ssize_t count;
        while ((count = read(input, output + used, LONGEST_OUTPUT - used)) > 0)
            used += (size_t)count;
        is_open = count != 0;
        bool is_cancelled = environment && environment->cancelled;
        if (!has_ended && (is_cancelled || used == LONGEST_OUTPUT || fl_now() > deadline)) {
            kill(pid, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
            return is_cancelled ? fl_fail(err, FL_ERR_CANCELLED, "cancelled")
                                : fl_fail(err, FL_ERR_IO, "it does not finish");
        }
    }
    return result == 0 ? FL_OK
                       : fl_fail(err, FL_ERR_IO, "it ended with status %d",
                                 WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result));
}

fl_status fl_user_program(const char *const *arguments, const fl_environment *environment, fl_arena *arena,
                          char **output, fl_error *err)
{
    int ends[2];
    if (!(*output = fl_arena_new(arena, LONGEST_OUTPUT + 1, 1)))
        return fl_fail_memory(err);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fl_fail(err, FL_ERR_IO, "%s", fl_strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pid_t pid = 0;
    int number = spawn(arguments, ends[1], &pid);
    close(ends[1]);
    fl_status status = number == 0 ? collect(pid, ends[0], environment, *output, err)
                                   : fl_fail(err, FL_ERR_IO, "%s",
                                             number == ENOENT ? "it is not installed" : fl_strerror(number));
    close(ends[0]);
    *output = fl_trim(*output);
    return status;
}

const fl_value *fl_json_object(fl_arena *arena, const char *text)
{
    fl_value *value;
    bool is_parsed = fl_value_parse(arena, NULL, text, strlen(text), &value, NULL) == FL_OK;
    return is_parsed && value && value->kind == FL_VALUE_MAP ? value : NULL;
}

const char *fl_json_member(const fl_value *object, const char *key)
{
    const fl_value *member = fl_value_get(object, key);
    return member && fl_value_is_scalar(member) && *member->text ? member->text : NULL;
}
