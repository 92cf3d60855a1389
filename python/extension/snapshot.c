#include "python/extension/native.h"

typedef struct snapshot {
    PyObject_HEAD fl_snapshot *snapshot;
} snapshot;

static PyObject *snapshot_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    fl_snapshot *made;
    fl_error err;
    fl_status status = fl_snapshot_create(&made, &err);
    snapshot *self =
        (snapshot *)(status == FL_OK ? PyType_GenericAlloc(type, 0) : raise_failure(status, &err));
    if (self)
        self->snapshot = made;
    else
        fl_snapshot_free(made);
    return (PyObject *)self;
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
    .slots = (PyType_Slot[]){ { Py_tp_new, snapshot_new }, { Py_tp_dealloc, snapshot_dealloc }, { 0 } },
};
