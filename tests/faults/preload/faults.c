#include "tests/faults/preload/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum kind {
    NONE,
    MEMORY,
    THREAD,
    IO,
    INTERRUPTED,
    SHORT
} kind;

static _Atomic kind chosen;
static long target;
static const char *mark;
static atomic_long calls, live_blocks;

static void choose(void)
{
    static const char *const names[] = { "", "memory ", "thread ", "io ", "interrupted ", "short " };
    const char *text = getenv("FAULT");
    mark = getenv("FAULT_MARK");
    for (kind next = MEMORY; text && next <= SHORT; next++) {
        if (strncmp(text, names[next], strlen(names[next])) == 0) {
            target = strtol(text + strlen(names[next]), NULL, 10);
            chosen = next;
        }
    }
}

long fault_calls(void)
{
    return calls;
}

long fault_live_blocks(void)
{
    return live_blocks;
}

void fault_stop(void)
{
    chosen = NONE;
}

static bool strikes(kind wanted, int error)
{
    if (chosen != wanted || ++calls != target)
        return false;
    if (mark)
        syscall(SYS_mknodat, AT_FDCWD, mark, S_IFREG | 0600, 0);
    errno = error;
    return true;
}

/* glibc's own names for its allocator, since dlsym() may allocate. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void real_free(void *block) __asm__("__libc_free");

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* libfyaml 0.7 leaks or crashes when one of its own allocations fails, which no caller can prevent. */
static _Thread_local bool is_within_libfyaml __attribute__((tls_model("initial-exec")));

static bool is_spared(const void *caller)
{
    Dl_info info;
    return is_within_libfyaml || (dladdr(caller, &info) && strstr(info.dli_fname, "libfyaml"));
}

#define IS_REFUSED (chosen == MEMORY && !is_spared(__builtin_return_address(0)) && strikes(MEMORY, ENOMEM))

#define REPLACE(type, name, ...)                                                                             \
    EXPORTED type faulty_##name(__VA_ARGS__) __asm__(#name);                                                 \
    type faulty_##name(__VA_ARGS__)

REPLACE(void *, malloc, size_t size)
{
    return IS_REFUSED ? NULL : counted(real_malloc(size));
}

REPLACE(void *, calloc, size_t count, size_t size)
{
    return IS_REFUSED ? NULL : counted(real_calloc(count, size));
}

REPLACE(void *, aligned_alloc, size_t alignment, size_t size)
{
    return IS_REFUSED ? NULL : counted(real_memalign(alignment, size));
}

REPLACE(void *, realloc, void *block, size_t size)
{
    if (size > 0 && IS_REFUSED)
        return NULL;
    void *moved = real_realloc(block, size);
    live_blocks += !block ? moved != NULL : -(size == 0);
    return moved;
}

REPLACE(char *, strdup, const char *text)
{
    size_t size = strlen(text) + 1;
    void *copy = IS_REFUSED ? NULL : counted(real_malloc(size));
    return copy ? memcpy(copy, text, size) : NULL;
}

REPLACE(void, free, void *block)
{
    live_blocks -= block != NULL;
    real_free(block);
}

typedef int main_function(int, char **, char **);
static main_function *real_main;

static int choose_and_run(int count, char **arguments, char **variables)
{
    choose();
    return real_main(count, arguments, variables);
}

/* Faults begin with main(), since a coverage build's start-up keeps a shared file locked when it fails. */
REPLACE(int, __libc_start_main, main_function *program, long a, long b, long c, long d, long e, long f)
{
    int (*real)(main_function *, long, long, long, long, long, long) = dlsym(RTLD_NEXT, "__libc_start_main");
    real_main = program;
    return real(choose_and_run, a, b, c, d, e, f);
}

/* This one allocates through asprintf(). */
REPLACE(int, fy_parser_set_string, void *parser, const char *text, size_t length)
{
    is_within_libfyaml = true;
    int (*real)(void *, const char *, size_t) = dlsym(RTLD_NEXT, "fy_parser_set_string");
    int result = real(parser, text, length);
    is_within_libfyaml = false;
    return result;
}

/* Each of these takes at most six numbers or pointers, which Linux's calling conventions pass alike. */
#define WRAP(name, type, fails, failure)                                                                     \
    REPLACE(type, name, long a, long b, long c, long d, long e, long f)                                      \
    {                                                                                                        \
        static type (*_Atomic real)(long, long, long, long, long, long);                                     \
        if (!real)                                                                                           \
            real = dlsym(RTLD_NEXT, #name);                                                                  \
        return (fails) ? (failure) : real(a, b, c, d, e, f);                                                 \
    }
#define FAILS(name, error) WRAP(name, long, strikes(IO, error), -1)
#define WAITS(name, error) WRAP(name, long, strikes(IO, error) || strikes(INTERRUPTED, EINTR), -1)
#define MOVES(name, error)                                                                                   \
    WRAP(name, long, strikes(IO, error) || strikes(INTERRUPTED, EINTR) || halves(&c), -1)

static bool halves(long *size)
{
    if (*size > 1 && strikes(SHORT, errno))
        *size /= 2;
    return false;
}

WRAP(mmap64, long, strikes(MEMORY, ENOMEM), -1)
WRAP(mremap, long, strikes(MEMORY, ENOMEM), -1)
WRAP(pthread_create, long, strikes(THREAD, EAGAIN), EAGAIN)
WRAP(posix_fallocate64, long, strikes(IO, ENOSPC) || strikes(INTERRUPTED, EINTR), errno)
WRAP(fopen64, long, strikes(IO, EMFILE), 0)
WRAP(opendir, long, strikes(IO, EMFILE), 0)
WRAP(realpath, long, strikes(IO, EIO), 0)

FAILS(open64, EMFILE)
FAILS(openat64, EMFILE)
FAILS(mkostemp64, EMFILE)
FAILS(memfd_create, EMFILE)
FAILS(socket, EMFILE)
FAILS(pipe2, EMFILE)
FAILS(eventfd, EMFILE)
FAILS(stat64, EIO)
FAILS(lstat64, EIO)
FAILS(fstat64, EIO)
FAILS(fstatat64, EIO)
FAILS(getdents64, EIO)
FAILS(fsync, EIO)
FAILS(fdatasync, EIO)
FAILS(mkdir, ENOSPC)
FAILS(mkdirat, ENOSPC)
FAILS(rename, ENOSPC)
FAILS(renameat, ENOSPC)
FAILS(ftruncate64, ENOSPC)

WAITS(fallocate64, ENOSPC)
WAITS(accept4, EMFILE)
WAITS(connect, EIO)
WAITS(sendmsg, EIO)
WAITS(recvmsg, EIO)
WAITS(poll, ENOMEM)
WAITS(preadv64, EIO)
WAITS(pwritev64, ENOSPC)

MOVES(read, EIO)
MOVES(pread64, EIO)
MOVES(write, ENOSPC)
MOVES(pwrite64, ENOSPC)
