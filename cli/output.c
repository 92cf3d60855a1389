#include "cli/output.h"

#include <stdlib.h>

#include "cli/json.h"

typedef struct force_key {
    char text[64];
} force_key;

static int find_force_key(json *root, const void *argument)
{
    force_key *key = *(force_key *const *)argument;
    struct fy_node_pair *output = fy_node_mapping_get_by_index(json_get(root, "output"), 0);
    if (output)
        snprintf(key->text, sizeof key->text, "output.%s.force",
                 fy_node_get_scalar0(fy_node_pair_key(output)));
    return EXIT_SUCCESS;
}

fl_status adjust_output(const options *given, fl_job *job, fl_error *err)
{
    bool repeats = flag_number(given, "epochs", 1) > 1, forces = has_flag(given, "force");
    bool saves = has_flag(given, "save-state");
    if (!repeats && !forces && !saves)
        return FL_OK;
    char *text;
    fl_status status = fl_job_to_json(job, &text, err);
    if (status != FL_OK)
        return status;
    force_key key = { "" };
    if (json_print_with(text, find_force_key, &(force_key *){ &key }) != EXIT_SUCCESS) {
        *err = (fl_error){ "out of memory" };
        return FL_ERR_NO_MEMORY;
    }
    if (*key.text && repeats) {
        *err = (fl_error){ "an output holds one epoch; leave out --epochs, or add the stage `repeat`" };
        return FL_ERR_JOB;
    }
    if (*key.text && saves) {
        *err = (fl_error){
            "a job with an output needs no state: run it again, and it keeps the finished files"
        };
        return FL_ERR_JOB;
    }
    return *key.text && forces ? fl_job_set(job, key.text, "true", err) : FL_OK;
}
