#include "python/extension/native.h"

#include <stddef.h>
#include <structmember.h>

typedef struct job {
    PyObject_HEAD fl_job *job;
    PyObject *lent;     /* Functions and arrays, kept alive for the workers. */
    PyObject *messages; /* Warnings and bad rows, for the package to pass on. */
    bool needs_gil;     /* One of the functions does. */
    fl_dialect dialect;
} job;

fl_job *use_job(PyObject *object)
{
    fl_use_dialect(((job *)object)->dialect);
    return ((job *)object)->job;
}

static void hear(job *self, const char *message, unsigned long long token, bool is_bad_row)
{
    PyGILState_STATE before = PyGILState_Ensure();
    PyObject *entry = Py_BuildValue("sKO", message, token, is_bad_row ? Py_True : Py_False);
    if (!entry || PyList_Append(self->messages, entry) < 0)
        PyErr_WriteUnraisable(NULL);
    Py_XDECREF(entry);
    PyGILState_Release(before);
}

static void hear_warning(const char *message, void *user)
{
    hear(user, message, 0, false);
}

static void hear_bad_row(const char *message, void *user)
{
    hear(user, message, ((const fl_error *)message)->token, true);
}

static PyObject *job_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *text;
    PyObject *path;
    if (!PyArg_ParseTuple(arguments, "zO&", &text, PyUnicode_FSConverter, &path))
        return NULL;
    fl_job *parsed;
    fl_error err;
    const char *name = PyBytes_Size(path) > 0 ? PyBytes_AsString(path) : NULL;
    fl_dialect dialect = name ? FL_DIALECT_JOB : FL_DIALECT_PYTHON;
    fl_use_dialect(dialect);
    PyThreadState *thread = text ? NULL : PyEval_SaveThread();
    fl_status status =
        text ? fl_job_parse_named(text, name, &parsed, &err) : fl_job_open(name ? name : "", &parsed, &err);
    if (thread)
        PyEval_RestoreThread(thread);
    Py_DECREF(path);
    job *self = (job *)(status == FL_OK ? PyType_GenericAlloc(type, 0) : raise_failure(status, &err));
    if (!self) {
        fl_job_free(parsed);
        return NULL;
    }
    self->job = parsed;
    self->dialect = dialect;
    fl_job_on_warning(parsed, hear_warning, self);
    fl_job_on_bad_row(parsed, hear_bad_row, self);
    if (!(self->lent = PyList_New(0)) || !(self->messages = PyList_New(0)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void job_dealloc(PyObject *object)
{
    job *self = (job *)object;
    fl_job_free(self->job);
    Py_XDECREF(self->lent);
    Py_XDECREF(self->messages);
    free_object(object);
}

static PyObject *job_set(PyObject *self, PyObject *arguments)
{
    const char *key, *value;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "sy", &key, &value))
        return NULL;
    return none_or_failure(fl_job_set(((job *)self)->job, key, value, &err), &err);
}

static PyObject *job_set_rank(PyObject *self, PyObject *arguments)
{
    int rank, count;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "ii", &rank, &count))
        return NULL;
    return none_or_failure(fl_job_set_rank(((job *)self)->job, rank, count, &err), &err);
}

static PyObject *job_add_function(PyObject *object, PyObject *arguments)
{
    job *self = (job *)object;
    const char *name;
    PyObject *function;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "sO!", &name, function_type, &function) ||
        PyList_Append(self->lent, function) < 0)
        return NULL;
    self->needs_gil |= function_needs_gil(function);
    return none_or_failure(fl_job_add_function(self->job, name, function_call, function, &err), &err);
}

static PyObject *job_add_array(PyObject *object, PyObject *arguments)
{
    job *self = (job *)object;
    const char *name;
    PyObject *bytes;
    int is_float;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "sSp", &name, &bytes, &is_float) || PyList_Append(self->lent, bytes) < 0)
        return NULL;
    return none_or_failure(fl_job_add_array(self->job, name,
                                            (DLDataType){ is_float ? kDLFloat : kDLInt, 64, 1 },
                                            PyBytes_Size(bytes) / 8, PyBytes_AsString(bytes), &err),
                           &err);
}

static PyObject *job_check(PyObject *self, PyObject *unused)
{
    fl_error err;
    return none_or_failure(fl_job_check(use_job(self), &err), &err);
}

static PyObject *job_add_snapshot(PyObject *self, PyObject *arguments)
{
    PyObject *snapshot;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "O!", snapshot_type, &snapshot))
        return NULL;
    return none_or_failure(fl_job_add_snapshot(((job *)self)->job, snapshot_of(snapshot), &err), &err);
}

static PyObject *job_add_input(PyObject *self, PyObject *arguments)
{
    const char *path;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    return none_or_failure(fl_job_add_input(((job *)self)->job, path, &err), &err);
}

static PyObject *set_text(PyObject *self, PyObject *arguments,
                          fl_status (*set)(fl_job *, const char *, fl_error *))
{
    const char *text;
    fl_error err;
    return PyArg_ParseTuple(arguments, "s", &text) ? none_or_failure(set(use_job(self), text, &err), &err)
                                                   : NULL;
}

static PyObject *job_set_part(PyObject *self, PyObject *arguments)
{
    return set_text(self, arguments, fl_job_set_part);
}

static PyObject *job_set_brief(PyObject *self, PyObject *arguments)
{
    return set_text(self, arguments, fl_job_set_brief);
}

static PyObject *job_use_helpers(PyObject *self, PyObject *unused)
{
    fl_job_use_helpers(use_job(self));
    Py_RETURN_NONE;
}

static PyObject *json_of(PyObject *self, fl_status (*write)(const fl_job *, char **, fl_error *))
{
    char *json;
    fl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = write(use_job(self), &json, &err);
    PyEval_RestoreThread(thread);
    return text_or_failure(status, json, &err);
}

static PyObject *job_to_json(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_job_to_json);
}

static PyObject *job_describe(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_job_describe);
}

static PyObject *job_start(PyObject *self, PyObject *arguments)
{
    fl_job *native = use_job(self);
    int workers, more = 0;
    long long epochs;
    if (!PyArg_ParseTuple(arguments, "iL|i", &workers, &epochs, &more))
        return NULL;
    fl_job_set_workers(native, workers);
    fl_job_add_workers(native, more);
    fl_job_set_epochs(native, epochs);
    fl_job_set_profiling(native, FL_PROFILE_SAMPLED);
    fl_iterator *iterator;
    fl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_iterator_create(native, &iterator, &err);
    PyEval_RestoreThread(thread);
    return status == FL_OK ? iterator_wrap(iterator, self, ((job *)self)->needs_gil)
                           : raise_failure(status, &err);
}

PyType_Spec job_spec = {
    .name = "feedline._native.Job",
    .basicsize = sizeof(job),
    .slots =
        (PyType_Slot[]){
            { Py_tp_new, job_new },
            { Py_tp_dealloc, job_dealloc },
            { Py_tp_members,
              (PyMemberDef[]){ { "messages", T_OBJECT_EX, offsetof(job, messages), READONLY }, { 0 } } },
            { Py_tp_methods,
              (PyMethodDef[]){
                  { "set", job_set, METH_VARARGS },
                  { "set_rank", job_set_rank, METH_VARARGS },
                  { "add_function", job_add_function, METH_VARARGS },
                  { "add_array", job_add_array, METH_VARARGS },
                  { "check", job_check, METH_NOARGS },
                  { "add_snapshot", job_add_snapshot, METH_VARARGS },
                  { "add_input", job_add_input, METH_VARARGS },
                  { "set_part", job_set_part, METH_VARARGS },
                  { "list_parts", job_list_parts, METH_NOARGS },
                  { "set_brief", job_set_brief, METH_VARARGS },
                  { "use_helpers", job_use_helpers, METH_NOARGS },
                  { "to_json", job_to_json, METH_NOARGS },
                  { "describe", job_describe, METH_NOARGS },
                  { "start", job_start, METH_VARARGS },
                  { 0 },
              } },
            { 0 },
        },
};
