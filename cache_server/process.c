#include "cache_server/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache_server/log.h"

static void close_inherited_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(directory))
            close(fd);
    }
    closedir(directory);
}

void process_clean_up_inheritance(void)
{
    close_inherited_descriptors();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    if (chdir("/") != 0)
        perror("cannot leave the working directory");
    umask(077);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

fl_status process_detach(int *starter, fl_error *err)
{
    int ready[2];
    pid_t child = pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return fl_fail(err, FL_ERR_IO, "cannot start the server's process: %s", fl_strerror(errno));
    if (child == 0) {
        close(ready[0]);
        *starter = ready[1];
        setsid();
        return FL_OK;
    }
    close(ready[1]);
    if (TEMP_FAILURE_RETRY(read(ready[0], &(char){ 0 }, 1)) == 1)
        _exit(EXIT_SUCCESS);
    int outcome = 0;
    waitpid(child, &outcome, 0);
    if (WIFSIGNALED(outcome))
        fprintf(stderr, "The cache server was killed by signal %d while starting.\n", WTERMSIG(outcome));
    _exit(EXIT_FAILURE);
}

void process_release_starter(int starter)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    close(nothing);
    log_take_stderr();
    if (write(starter, "", 1) != 1)
        log_write(LOG_DEBUG, "the process that started the server has gone");
    close(starter);
}

void process_offer_to_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "1000") < 0)
        log_write(LOG_DEBUG, "cannot raise the OOM score: %s", fl_strerror(errno));
    if (fd >= 0)
        close(fd);
}
