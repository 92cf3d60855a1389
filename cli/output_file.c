#include "cli/output_file.h"

#include <errno.h>

#include "base/url.h"
#include "cli/cli.h"

typedef struct upload {
    const char *url;
    FILE *memory;
    char *bytes;
    size_t size;
} upload;

static ssize_t add_bytes(void *cookie, const char *bytes, size_t size)
{
    return (ssize_t)fwrite(bytes, 1, size, ((upload *)cookie)->memory);
}

static int fail(fl_status status, const fl_error *err)
{
    report_status(status, err);
    errno = EIO;
    return EOF;
}

static int finish(void *cookie)
{
    upload *self = cookie;
    fl_error err;
    fl_status status = fclose(self->memory) == 0 ? fl_save_file(self->url, self->bytes, self->size, &err)
                                                 : fl_fail_memory(&err);
    free(self->bytes);
    return status == FL_OK ? 0 : fail(status, &err);
}

static bool is_free(const char *url)
{
    char *bytes;
    fl_error err;
    fl_status status = fl_load_file(url, 0, &bytes, &(size_t){ 0 }, &err);
    free(bytes);
    errno = EEXIST;
    if (status != FL_OK && status != FL_ERR_DATA)
        fail(status, &err);
    return status == FL_ERR_DATA;
}

FILE *open_output_file(const char *path, const char *mode)
{
    if (!fl_is_url(path))
        return fopen(path, mode);
    if (strchr(mode, 'x') && !is_free(path))
        return NULL;
    upload *self = allocate(1, sizeof *self);
    self->url = path;
    self->memory = checked(open_memstream(&self->bytes, &self->size));
    return checked(fopencookie(self, "w", (cookie_io_functions_t){ .write = add_bytes, .close = finish }));
}
