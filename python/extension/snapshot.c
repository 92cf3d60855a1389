#include "python/extension/native.h"

typedef struct snapshot {
    PyObject_HEAD fl_snapshot *snapshot;
} snapshot;

/* A stream may run Python on threads of its own. */
static fl_status from_arrow(struct ArrowArrayStream *stream, const char *rows, Py_ssize_t size,
                            fl_snapshot **out, fl_error *err)
{
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_snapshot_from_arrow(stream, (const int64_t *)rows, size / 8, out, err);
    PyEval_RestoreThread(thread);
    return status;
}

static PyObject *snapshot_or_failure(fl_status status, fl_snapshot *made, const fl_error *err)
{
    snapshot *self =
        (snapshot *)(status == FL_OK ? PyType_GenericAlloc(snapshot_type, 0) : raise_failure(status, err));
    if (self)
        self->snapshot = made;
    else
        fl_snapshot_free(made);
    return (PyObject *)self;
}

static PyObject *snapshot_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *capsule = NULL;
    const char *rows = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "|Oz#", &capsule, &rows, &size))
        return NULL;
    struct ArrowArrayStream *stream = capsule ? PyCapsule_GetPointer(capsule, "arrow_array_stream") : NULL;
    if (capsule && !stream)
        return NULL;
    fl_snapshot *made;
    fl_error err;
    fl_status status = stream ? from_arrow(stream, rows, size, &made, &err) : fl_snapshot_create(&made, &err);
    return snapshot_or_failure(status, made, &err);
}

PyObject *load_snapshot(PyObject *module, PyObject *arguments)
{
    Py_buffer saved;
    if (!PyArg_ParseTuple(arguments, "y*", &saved))
        return NULL;
    fl_snapshot *made;
    fl_error err;
    fl_status status = fl_snapshot_load(saved.buf, (size_t)saved.len, &made, &err);
    PyBuffer_Release(&saved);
    return snapshot_or_failure(status, made, &err);
}

static PyObject *snapshot_save(PyObject *self, PyObject *unused)
{
    void *bytes;
    size_t size;
    fl_error err;
    fl_status status = fl_snapshot_save(snapshot_of(self), &bytes, &size, &err);
    return buffer_or_failure(status, bytes, size, &err);
}

fl_snapshot *snapshot_of(PyObject *object)
{
    return ((snapshot *)object)->snapshot;
}

static void snapshot_dealloc(PyObject *self)
{
    fl_snapshot_free(snapshot_of(self));
    free_object(self);
}

PyType_Spec snapshot_spec = {
    .name = "feedline._native.Snapshot",
    .basicsize = sizeof(snapshot),
    .slots =
        (PyType_Slot[]){ { Py_tp_new, snapshot_new },
                         { Py_tp_dealloc, snapshot_dealloc },
                         { Py_tp_methods, (PyMethodDef[]){ { "save", snapshot_save, METH_NOARGS }, { 0 } } },
                         { 0 } },
};
