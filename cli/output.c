#include "cli/output.h"

#include <stdlib.h>

#include "cli/json.h"
#include "cli/memory.h"

static fl_status adjust(const options *given, fl_job *job, const char *kind, fl_error *err)
{
    if (flag_number(given, "epochs", 1) > 1)
        return fail(err, FL_ERR_JOB,
                    "an output holds one epoch; leave out --epochs, or add the stage `repeat`");
    if (has_flag(given, "save-state"))
        return fail(err, FL_ERR_JOB,
                    "a job with an output needs no state: run it again, and it keeps the finished files");
    char *key = format_text("output.%s.force", kind);
    fl_status status = has_flag(given, "force") ? fl_job_set(job, key, "true", err) : FL_OK;
    free(key);
    return status;
}

fl_status adjust_output(const options *given, fl_job *job, fl_error *err)
{
    if (flag_number(given, "epochs", 1) == 1 && !has_flag(given, "force") && !has_flag(given, "save-state"))
        return FL_OK;
    json *root;
    fl_status status = json_of_job(fl_job_to_json, job, &root, err);
    if (status == FL_OK && json_get(root, "output"))
        status = adjust(given, job, json_first_key(json_get(root, "output")), err);
    json_free(root);
    return status;
}
