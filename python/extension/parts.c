/* The list of an output's parts, which keeps their run going. */
#include "python/extension/native.h"

typedef struct parts {
    PyObject_HEAD fl_parts *parts; /* NULL once it is closed. */
    PyObject *job;                 /* For its callbacks' sake. */
    bool is_committing;
} parts;

static void stop(parts *self)
{
    fl_parts *native = self->parts;
    self->parts = NULL;
    /* Tidying up would wait for a file system that can no longer run. */
    if (file_system_is_used && is_finalizing())
        return;
    PyThreadState *thread = PyEval_SaveThread();
    fl_parts_free(native);
    PyEval_RestoreThread(thread);
}

PyObject *job_list_parts(PyObject *job, PyObject *unused)
{
    parts *self = (parts *)PyType_GenericAlloc(parts_type, 0);
    if (!self)
        return NULL;
    self->job = Py_NewRef(job);
    fl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_parts_list(use_job(job), &self->parts, &err);
    PyEval_RestoreThread(thread);
    if (status == FL_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return status == FL_END ? Py_NewRef(Py_None) : raise_failure(status, &err);
}

static fl_parts *usable(PyObject *object)
{
    const parts *self = (const parts *)object;
    use_job(self->job);
    if (self->parts && !self->is_committing)
        return self->parts;
    PyErr_SetString(PyExc_RuntimeError, "these parts have been closed, or are being committed");
    return NULL;
}

static PyObject *parts_missing(PyObject *self, PyObject *unused)
{
    const fl_parts *native = usable(self);
    PyObject *list = native ? PyList_New((Py_ssize_t)fl_parts_count(native)) : NULL;
    for (Py_ssize_t i = 0; list && i < fl_parts_count(native); i++) {
        int64_t items;
        const char *text = fl_parts_get(native, i, &items);
        PyObject *pair = Py_BuildValue("sL", text, (long long)items);
        if (!pair || PyList_SetItem(list, i, pair) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *parts_commit(PyObject *object, PyObject *unused)
{
    parts *self = (parts *)object;
    if (!usable(object))
        return NULL;
    fl_error err;
    self->is_committing = true;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_parts_commit(self->parts, &err);
    PyEval_RestoreThread(thread);
    self->is_committing = false;
    return none_or_failure(status, &err);
}

/* One that another thread is committing is freed with its last reference instead. */
static PyObject *parts_close(PyObject *object, PyObject *unused)
{
    if (!((parts *)object)->is_committing)
        stop((parts *)object);
    Py_RETURN_NONE;
}

static void parts_dealloc(PyObject *object)
{
    stop((parts *)object);
    Py_DECREF(((parts *)object)->job);
    free_object(object);
}

PyType_Spec parts_spec = {
    .name = "feedline._native.Parts",
    .basicsize = sizeof(parts),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            { Py_tp_dealloc, parts_dealloc },
            { Py_tp_methods,
              (PyMethodDef[]){
                  { "missing", parts_missing, METH_NOARGS },
                  { "commit", parts_commit, METH_NOARGS },
                  { "close", parts_close, METH_NOARGS },
                  { 0 },
              } },
            { 0 },
        },
};
