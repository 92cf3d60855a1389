/* Preloaded, this makes opening a .jpg take 5 ms, as on a network file system. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int slow_openat(int folder, const char *path, int flags, mode_t mode) __asm__("openat64");

int slow_openat(int folder, const char *path, int flags, mode_t mode)
{
    if (strstr(path, ".jpg"))
        nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL);
    return (int)syscall(SYS_openat, folder, path, flags | O_LARGEFILE, mode);
}
