#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/memory.h"
#include "cli/progress.h"
#include "cli/text.h"

void set_error(fl_error *err, const char *format, ...)
{
    char plain[sizeof err->message], *escaped;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plain, sizeof plain, format, arguments);
    va_end(arguments);
    FILE *out = open_text(&escaped);
    put_escaped(out, plain);
    close_text(out);
    snprintf(err->message, sizeof err->message, "%s", escaped);
    free(escaped);
}

/* A job with no file is one that a command wrote, so its lines would only mislead. */
static void print_message(const char *message, void *label)
{
    static const char start[] = "the job, line ", aside[] = " (the job, line ";
    const char *rest = strncmp(message, start, strlen(start)) == 0 ? strstr(message, ": ") : NULL;
    message = rest ? rest + 2 : message;
    const char *open = strstr(message, aside), *close = open ? strchr(open, ')') : NULL;
    progress_erase();
    fprintf(stderr, "feedline: %s: %.*s%s\n", (const char *)label,
            (int)(close ? (size_t)(open - message) : strlen(message)), message, close ? close + 1 : "");
}

void print_warning(const char *message, void *unused)
{
    print_message(message, "warning");
}

static fl_status apply_setting(fl_job *job, const char *setting, fl_error *err)
{
    size_t length = strcspn(setting, "=");
    char *key = checked(strndup(setting, length));
    fl_status status = fl_job_set(job, key, setting + length + 1, err);
    free(key);
    return status;
}

fl_status adjust_job(const options *given, fl_job *job, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0; i < given->flag_count && status == FL_OK; i++) {
        if (strcmp(given->flags[i].flag->name, "set") == 0)
            status = apply_setting(job, given->flags[i].value, err);
    }
    fl_job_set_workers(job, (int)flag_number(given, "workers", 0));
    fl_job_set_epochs(job, flag_number(given, "epochs", 1));
    fl_job_on_warning(job, print_warning, NULL);
    fl_job_on_bad_row(job, print_message, "bad row");
    return status;
}

bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    if (!one || !other)
        return false;
    if (stat(one, &a) != 0)
        return strcmp(one, other) == 0;
    return stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

fl_status open_job(const options *given, fl_job **job, fl_error *err)
{
    const char *path = given->operands[0];
    *job = NULL;
    if (is_folder(path))
        return fail(err, FL_ERR_JOB,
                    "'%s' is a folder, and not a job file; `feedline init` writes a job for a folder", path);
    fl_status status = fl_job_open(path, job, err);
    return status == FL_OK ? adjust_job(given, *job, err) : status;
}

int report_failure(fl_status status, const fl_error *err)
{
    print_message(err->message, "error");
    return status == FL_ERR_JOB ? EXIT_USAGE : EXIT_FAILED;
}

int report_unwritable(const char *path, const char *cause)
{
    fputs("feedline: error: cannot write '", stderr);
    put_escaped(stderr, path);
    fprintf(stderr, "': %s\n", cause);
    return EXIT_FAILED;
}
