/* What the parts of the extension module `feedline._native` share. python/feedline/_native.pyi describes it.
 */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "feedline/feedline.h"

/* The headers of 3.12 and early 3.13 take these objects for immortal, which they are not in 3.11. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

enum {
    MOST_DIMENSIONS = 9, /* A column's eight, and text's bytes. */
    TEXT_CODE = -1,      /* These two stand beside DLPack's type codes. */
    BYTES_CODE = -2
};

extern PyType_Spec column_spec, function_spec, job_spec, iterator_spec, snapshot_spec, mindrecord_spec,
    parts_spec, buffer_spec;
extern PyTypeObject *column_type, *function_type, *job_type, *iterator_type, *snapshot_type, *parts_type,
    *buffer_type;

fl_snapshot *snapshot_of(PyObject *object);
PyObject *load_snapshot(PyObject *module, PyObject *arguments);

PyObject *job_list_parts(PyObject *job, PyObject *unused);

PyObject *mindrecord_describe(PyObject *module, PyObject *arguments);
PyObject *mindrecord_check(PyObject *module, PyObject *arguments);

PyObject *public_name(PyObject *module, PyObject *arguments);
PyObject *load_file(PyObject *module, PyObject *arguments);
PyObject *set_file_system(PyObject *module, PyObject *callable);
void print_progress(const char *message);

/* From then on any of the library's threads may need the GIL, so no call that can wait for one holds it. */
extern bool file_system_is_used;

/* The library's job. This thread's messages are in its dialect from now on. */
fl_job *use_job(PyObject *object);

/* A tuple of Columns. It takes the batch over, even if it fails. */
PyObject *columns_taking(fl_batch *batch);

/* The same, with a copy of the data. */
PyObject *columns_copying(const fl_batch *batch);

/* One Column with a copy of the data. */
PyObject *column_copying(const DLTensor *tensor, int code);

/* A column's type code, and the type of its tensor. */
static inline int code_of(const fl_batch *batch, const char *name)
{
    if (!fl_batch_column_is_text(batch, name))
        return fl_batch_column(batch, name)->dtype.code;
    return fl_batch_column_is_bytes(batch, name) ? BYTES_CODE : TEXT_CODE;
}

static inline DLDataType type_of(int code, int bits)
{
    return (DLDataType){ (uint8_t)(code < 0 ? kDLUInt : code), (uint8_t)bits, 1 };
}

/* Add a call's next output. */
fl_status call_output(fl_call *call, int code, int bits, int ndim, const int64_t *shape, void **data);

/* Fail it with a host's tuple of whether the row is at fault, a message and a token. */
fl_status call_fail_with(fl_call *call, PyObject *failure);

/* The callback of a Function, which is its `user`. */
fl_status function_call(fl_call *call, void *user);

/* False for a Function that only serves arrays. */
bool function_needs_gil(PyObject *function);

/* Takes the iterator over, and keeps `job` for the callbacks' sake. `needs_gil`: its workers do. */
PyObject *iterator_wrap(fl_iterator *native, PyObject *job, bool needs_gil);

/* True once the exit handlers have run. Any other thread that asks for the GIL is then ended or held for
 * ever. */
static inline bool is_finalizing(void)
{
    return !Py_IsInitialized();
}

/* Sets RuntimeError or MemoryError, with the attribute `token`, and returns NULL. */
PyObject *raise_failure(fl_status status, const fl_error *err);

static inline PyObject *none_or_failure(fl_status status, const fl_error *err)
{
    return status == FL_OK ? Py_NewRef(Py_None) : raise_failure(status, err);
}

/* The result of a call that gives JSON, which is freed. */
PyObject *text_or_failure(fl_status status, char *text, const fl_error *err);

/* The same for bytes, which it takes over. */
PyObject *buffer_or_failure(fl_status status, void *bytes, size_t size, const fl_error *err);

/* Take them back, and leave it empty, unless someone else holds it too. Then they are NULL. */
void *buffer_reclaim(PyObject *object, size_t *size);

/* The last step of every type's dealloc. */
void free_object(PyObject *self);
