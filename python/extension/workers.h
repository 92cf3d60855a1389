/* A function's worker processes. python/feedline/_workers/ starts them. */
#pragma once

#include "python/extension/native.h"

typedef struct workers workers;

/* With a `limit` of 0 there are as many as threads that call at once. `host` is borrowed. `calls` counts,
 * under the GIL, the threads that are in its methods. */
workers *workers_create(PyObject *host, int *calls, int limit);

/* Without the GIL, which it takes only to start a worker or to report a failure. */
fl_status workers_call(workers *self, fl_call *call);

/* End the calls in progress, and fail all later ones. */
void workers_close(workers *self);

/* Accepts NULL. */
void workers_free(workers *self);

/* A worker's life: _native.serve(socket, memory, callable). */
PyObject *workers_serve(PyObject *module, PyObject *arguments);

/* In a worker: have the trainer check a file that is about to be read. False, with an exception, if it is
 * refused. */
bool workers_check_input(const char *path);
