/*
 * Preloaded into a job, this sends it a signal at a chosen moment in its scan or in the life of a cached row.
 * INTERRUPT="POINT N SIGNAL" picks the Nth time that the job reaches one of these points:
 *   scan     it has examined a file in an image folder
 *   join     it has connected to another process
 *   claim    it has claimed a row and starts to read the row's file
 *   write    it has written half of a record
 *   publish  it has written a whole record, and has not yet published it
 *   block    it has mapped a large block for a batch, and has yet to fill it
 * Preloaded into a server, INTERRUPT="close 0 0" makes closing a file in the background take for ever.
 * INTERRUPT="slow_read N 0" makes each read sleep for N milliseconds, and "slow_scan N 0" each look at a
 * file. INTERRUPT="nfs 0 0" makes every file system seem to be NFS.
 */
#include <dlfcn.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static char point[16];
static atomic_long countdown;
static long signal_number;

__attribute__((constructor)) static void read_plan(void)
{
    const char *plan = getenv("INTERRUPT");
    char *rest = plan ? strchr(plan, ' ') : NULL;
    if (!rest)
        return;
    snprintf(point, sizeof point, "%.*s", (int)(rest - plan), plan);
    countdown = strtol(rest, &rest, 10);
    signal_number = strtol(rest, NULL, 10);
}

static bool is_due(const char *here)
{
    return strcmp(point, here) == 0 && --countdown == 0;
}

static void delay_at(const char *here)
{
    if (strcmp(point, here) == 0)
        usleep((useconds_t)countdown * 1000);
}

/* Sent to the process, it could let this thread run on for a moment. */
static void interrupt(void)
{
    syscall(SYS_tgkill, getpid(), gettid(), signal_number);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones. */
EXPORTED int fstatat64(int folder, const char *name, struct stat64 *status, int flags)
{
    delay_at("slow_scan");
    int result = (int)syscall(SYS_newfstatat, folder, name, status, flags);
    if (result == 0 && S_ISREG(status->st_mode) && is_due("scan"))
        interrupt();
    return result;
}

EXPORTED int statfs64(const char *path, struct statfs64 *status)
{
    int result = (int)syscall(SYS_statfs, path, status);
    if (strcmp(point, "nfs") == 0)
        status->f_type = NFS_SUPER_MAGIC;
    return result;
}

EXPORTED int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    int result = (int)syscall(SYS_connect, fd, address.__sockaddr__, size);
    if (result == 0 && is_due("join"))
        interrupt();
    return result;
}

EXPORTED ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    delay_at("slow_read");
    if (is_due("claim"))
        interrupt();
    return syscall(SYS_pread64, fd, buffer, size, offset);
}

EXPORTED ssize_t pwritev64(int fd, const struct iovec *parts, int part_count, off64_t offset)
{
    bool in_the_middle = is_due("write");
    struct iovec some[] = { parts[0], parts[part_count > 1] };
    some[part_count > 1].iov_len /= 2;
    ssize_t count = in_the_middle ? syscall(SYS_pwritev, fd, some, part_count > 1 ? 2 : 1, offset, 0)
                                  : syscall(SYS_pwritev, fd, parts, part_count, offset, 0);
    if (in_the_middle || is_due("publish"))
        interrupt();
    return count;
}

EXPORTED int madvise(void *address, size_t size, int advice)
{
    if (advice == MADV_HUGEPAGE && is_due("block"))
        interrupt();
    return (int)syscall(SYS_madvise, address, size, advice);
}

EXPORTED int close(int fd)
{
    while (strcmp(point, "close") == 0 && gettid() != getpid())
        pause();
    /* ThreadSanitizer must see it, or the number's next use would look like a race. */
    int (*real)(int) = dlsym(RTLD_NEXT, "close");
    return real(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
