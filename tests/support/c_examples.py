"""A program around each of the manual's C examples, built against the library and run."""

import json
import re
import subprocess

from support.manual import USUAL_JOB
from support.programs import BIN, ROOT, TIMEOUT

# It declares what the examples take for granted, and prints a line of JSON for each step of training.
PROGRAM = r"""
#include <feedline/feedline.h>
#include <stdio.h>

fl_job *job;
fl_error err;
fl_iterator *iterator;
fl_batch *batch;
char *json;

void train_step(const DLTensor *tensor)
{
    int64_t count = 1;
    printf("{\"shape\": [");
    for (int axis = 0; axis < tensor->ndim; count *= tensor->shape[axis++])
        printf("%s%lld", axis ? ", " : "", (long long)tensor->shape[axis]);
    printf("], \"integers\": [");
    for (int i = 0; i < count && tensor->dtype.code == kDLInt && tensor->dtype.bits == 64; i++)
        printf("%s%lld", i ? ", " : "", (long long)((const int64_t *)tensor->data)[i]);
    printf("]}\n");
}

void train(void)
{
    if (fl_iterator_create(job, &iterator, &err) != FL_OK)
        return;
    for (; fl_iterator_next(iterator, &batch, &err) == FL_OK; fl_batch_release(batch))
        train_step(fl_batch_column(batch, fl_batch_column_name(batch, 0)));
}

@FUNCTION@

int main(int argc, char **argv)
{
    fl_job_parse(argv[argc - 1], &job, &err);
    @STATEMENTS@
    printf("\f%s", json ? json : "null");
    fputs(err.message, stderr);
    fl_iterator_free(iterator);
    return err.message[0] != 0;
}
"""


def run_c(feedline, text):
    """The steps that it trained on, and the JSON that it asked for. A function is run as an op on `image`."""
    job, function, statements = USUAL_JOB, "", re.sub(r"^\.\.\.$", "train();", text, flags=re.M)
    if found := re.match(r"static fl_status (\w+)\(", text):
        call = {"function": "example", "columns": ["image"], "output_columns": ["image"]}
        job = {**USUAL_JOB, "stages": [{"call": call}, {"batch": 4}]}
        function, statements = text, f'fl_job_add_function(job, "example", {found[1]}, NULL, &err); train();'
    program, libraries = feedline.folder / "example", BIN.parent / "lib"
    # The examples leave out the checks of each status. A failure still shows in `err`.
    command = ["cc", "-std=c99", "-Wall", "-Werror", "-Wno-unused-result", "-I", ROOT / "include", "-xc", "-"]
    command += ["-o", program, "-L", libraries, "-lfeedline", "-Xlinker", f"-rpath={libraries}"]
    code = PROGRAM.replace("@FUNCTION@", function).replace("@STATEMENTS@", statements)
    subprocess.run(command, input=code, text=True, check=True, timeout=TIMEOUT)
    result = feedline.call(program, json.dumps(job))
    assert (result.returncode, result.stderr) == (0, "")
    steps, report = result.stdout.split("\f")
    return list(map(json.loads, steps.splitlines())), json.loads(report)
