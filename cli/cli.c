#include "cli/cli.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

fl_phrase counted(int64_t count, const char *noun)
{
    return fl_phrase_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

bool is_like(const char *name, const char *pattern)
{
    errno = 0;
    int result = fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD);
    if (errno == ENOMEM) /* It would pass for a mismatch. */
        checked(NULL);
    return result == 0;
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

fl_status adjust_job(const options *given, fl_job *job, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0; i < given->flag_count && status == FL_OK; i++) {
        const char *setting = given->flags[i].value, *equals = strchr(setting, '=');
        if (strcmp(given->flags[i].flag->name, "set") == 0)
            status = fl_job_set(job, format_text("%.*s", (int)(equals - setting), setting), equals + 1, err);
    }
    fl_job_set_workers(job, (int)flag_number(given, "workers", 0));
    fl_job_set_epochs(job, flag_number(given, "epochs", 1));
    fl_job_on_warning(job, print_warning, NULL);
    fl_job_on_bad_row(job, print_message, "bad row");
    return status;
}

fl_status adjust_output(const options *given, fl_job *job, fl_error *err)
{
    bool repeats = flag_number(given, "epochs", 1) > 1;
    if (!repeats && !has_flag(given, "force") && !has_flag(given, "save-state"))
        return FL_OK;
    fl_value *root;
    fl_status status = describe_job(fl_job_to_json, job, &root, err);
    const fl_value *output = field(root, "output")->first;
    if (!output)
        return status;
    if (repeats)
        return fl_fail(err, FL_ERR_JOB,
                       "an output holds one epoch; leave out --epochs, or add the stage `repeat`");
    if (has_flag(given, "save-state"))
        return fl_fail(err, FL_ERR_JOB,
                       "a job with an output needs no state: run it again, and it keeps the finished files");
    return fl_job_set(job, format_text("output.%s.force", output->key), "true", err);
}

fl_status open_job(const options *given, fl_job **job, fl_error *err)
{
    const char *path = given->operands[0];
    *job = NULL;
    if (is_folder(path))
        return fl_fail(err, FL_ERR_JOB,
                       "'%s' is a folder, and not a job file; `feedline init` writes a job for a folder",
                       path);
    fl_status status = fl_job_open(path, job, err);
    return status == FL_OK ? adjust_job(given, *job, err) : status;
}

fl_status describe_job(fl_status (*describe)(const fl_job *, char **, fl_error *), const fl_job *job,
                       fl_value **out, fl_error *err)
{
    char *json;
    fl_status status = describe(job, &json, err);
    *out = status == FL_OK ? take_json(json) : NULL;
    return status;
}
