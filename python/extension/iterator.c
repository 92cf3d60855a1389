#include "python/extension/native.h"

#include <stddef.h>
#include <structmember.h>

typedef struct iterator {
    PyObject_HEAD fl_iterator *iterator; /* NULL once it is closed. */
    PyObject *job;
    PyObject *names;   /* Of the columns, from the first batch. */
    PyObject *parcels; /* Those that it borrows: each one's last ticket, and a view of it. */
    PyObject
        *computed;  /* A helper's latest parcel. Fresh memory for the next would cost more than filling it. */
    bool waiting;   /* A thread is inside the library. */
    bool needs_gil; /* Its workers do. */
} iterator;

static void free_without_gil(fl_iterator *native)
{
    PyThreadState *thread = PyEval_SaveThread();
    fl_iterator_free(native);
    PyEval_RestoreThread(thread);
}

PyObject *iterator_wrap(fl_iterator *native, PyObject *job, bool needs_gil)
{
    iterator *self = (iterator *)PyType_GenericAlloc(iterator_type, 0);
    if (!self) {
        free_without_gil(native);
        return NULL;
    }
    self->iterator = native;
    self->job = Py_NewRef(job);
    self->needs_gil = needs_gil;
    return (PyObject *)self;
}

/* Waiting for its workers would then never end. */
static bool has_lost_workers(const iterator *self)
{
    return (self->needs_gil || file_system_is_used) && is_finalizing();
}

static void stop(iterator *self)
{
    fl_iterator *native = self->iterator;
    self->iterator = NULL;
    if (has_lost_workers(self)) {
        fl_iterator_cancel(native);
        Py_INCREF(self->job); /* For good, since they may still read its functions. */
        self->parcels = NULL;
    } else {
        free_without_gil(native);
        Py_CLEAR(self->parcels);
    }
}

static fl_iterator *usable(PyObject *object)
{
    const iterator *self = (const iterator *)object;
    use_job(self->job);
    if (!self->iterator)
        PyErr_SetString(PyExc_RuntimeError, "this iterator has been stopped");
    else if (self->waiting)
        PyErr_SetString(PyExc_RuntimeError,
                        "another thread is using this iterator; give each thread its own");
    else if (has_lost_workers(self))
        PyErr_SetString(PyExc_RuntimeError, "Python is shutting down and can no longer run this dataset's "
                                            "functions; iterate earlier, at the latest in an atexit handler");
    else
        return self->iterator;
    return NULL;
}

static PyObject *names_of(const fl_batch *batch)
{
    PyObject *names = PyTuple_New(fl_batch_column_count(batch));
    for (int i = 0; names && i < fl_batch_column_count(batch); i++) {
        const char *text = fl_batch_column_name(batch, i);
        PyObject *name = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
        if (!name || PyTuple_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *iterator_next(PyObject *object, PyObject *argument)
{
    iterator *self = (iterator *)object;
    long long milliseconds = PyLong_AsLongLong(argument);
    if (PyErr_Occurred() || !usable(object))
        return NULL;
    fl_batch *batch;
    fl_error err;
    /* Giving up the GIL for a batch that is ready would mean queueing for it behind Python functions. */
    self->waiting = true;
    fl_status status =
        file_system_is_used ? FL_TIMEOUT : fl_iterator_next_within(self->iterator, 0, &batch, &err);
    if (status == FL_TIMEOUT) {
        PyThreadState *thread = PyEval_SaveThread();
        status = fl_iterator_next_within(self->iterator, milliseconds, &batch, &err);
        PyEval_RestoreThread(thread);
    }
    self->waiting = false;
    if (status != FL_OK)
        return status < 0         ? raise_failure(status, &err)
               : status == FL_END ? Py_NewRef(Py_None)
                                  : PyTuple_New(0);
    if (!self->names && !(self->names = names_of(batch))) {
        fl_batch_release(batch);
        return NULL;
    }
    return columns_taking(batch);
}

/* A move may wait for threads that run Python functions. */
static PyThreadState *let_go(PyObject *object)
{
    ((iterator *)object)->waiting = true;
    return PyEval_SaveThread();
}

static void take_back(PyObject *object, PyThreadState *thread)
{
    PyEval_RestoreThread(thread);
    ((iterator *)object)->waiting = false;
}

static PyObject *json_of(PyObject *self, fl_status (*write)(const fl_iterator *, char **, fl_error *))
{
    fl_iterator *native = usable(self);
    if (!native)
        return NULL;
    char *json;
    fl_error err;
    PyThreadState *thread = file_system_is_used ? let_go(self) : NULL;
    fl_status status = write(native, &json, &err);
    if (thread)
        take_back(self, thread);
    return text_or_failure(status, json, &err);
}

static PyObject *iterator_save(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_iterator_save);
}

static PyObject *iterator_mix(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_iterator_mix);
}

static PyObject *iterator_profile(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_iterator_profile);
}

static PyObject *iterator_restore(PyObject *self, PyObject *arguments)
{
    const char *state;
    fl_error err;
    fl_iterator *native = PyArg_ParseTuple(arguments, "s", &state) ? usable(self) : NULL;
    if (!native)
        return NULL;
    PyThreadState *thread = let_go(self);
    fl_status status = fl_iterator_restore(native, state, &err);
    take_back(self, thread);
    return none_or_failure(status, &err);
}

static PyObject *iterator_seek(PyObject *self, PyObject *arguments)
{
    long long epoch, batch = 0;
    fl_error err;
    fl_iterator *native = PyArg_ParseTuple(arguments, "L|L", &epoch, &batch) ? usable(self) : NULL;
    if (!native)
        return NULL;
    PyThreadState *thread = let_go(self);
    fl_status status = fl_iterator_seek(native, epoch, batch, &err);
    take_back(self, thread);
    return none_or_failure(status, &err);
}

static PyObject *iterator_statistic(PyObject *self, PyObject *arguments)
{
    int statistic;
    fl_iterator *native = PyArg_ParseTuple(arguments, "i", &statistic) ? usable(self) : NULL;
    return native ? PyLong_FromLongLong(fl_iterator_statistic(native, (fl_statistic)statistic)) : NULL;
}

static PyObject *iterator_brief(PyObject *self, PyObject *unused)
{
    return json_of(self, fl_iterator_brief);
}

static bool let_go_of_used_parcels(iterator *self)
{
    if (!self->parcels && !(self->parcels = PyList_New(0)))
        return false;
    int64_t first_open = fl_iterator_statistic(self->iterator, FL_STAT_FIRST_OPEN_TICKET);
    for (Py_ssize_t i = PyList_Size(self->parcels); i-- > 0;)
        if (PyLong_AsLongLong(PyTuple_GetItem(PyList_GetItem(self->parcels, i), 0)) < first_open &&
            PyList_SetSlice(self->parcels, i, i + 1, NULL) < 0)
            return false;
    return true;
}

static PyObject *iterator_take_tickets(PyObject *self, PyObject *arguments)
{
    long long ahead;
    int most;
    fl_iterator *native = PyArg_ParseTuple(arguments, "Li", &ahead, &most) ? usable(self) : NULL;
    if (!native)
        return NULL;
    fl_ticket *tickets = calloc(most > 0 ? (size_t)most : 1, sizeof *tickets);
    if (!tickets)
        return PyErr_NoMemory();
    int64_t count;
    fl_error err;
    PyThreadState *thread = let_go(self);
    fl_status status = fl_iterator_take_tickets(native, ahead, tickets, most, &count, &err);
    take_back(self, thread);
    return buffer_or_failure(status, tickets, (size_t)count * sizeof *tickets, &err);
}

static PyObject *iterator_supply(PyObject *object, PyObject *arguments)
{
    iterator *self = (iterator *)object;
    Py_buffer parcel;
    long long last_ticket;
    if (!PyArg_ParseTuple(arguments, "y*L", &parcel, &last_ticket))
        return NULL;
    PyObject *entry = usable(object) && let_go_of_used_parcels(self)
                          ? Py_BuildValue("LN", last_ticket, PyMemoryView_FromObject(parcel.obj))
                          : NULL;
    fl_error err;
    PyObject *result =
        entry && PyList_Append(self->parcels, entry) == 0
            ? none_or_failure(fl_iterator_supply(self->iterator, parcel.buf, (size_t)parcel.len, &err), &err)
            : NULL;
    Py_XDECREF(entry);
    PyBuffer_Release(&parcel);
    return result;
}

static PyObject *iterator_compute(PyObject *self, PyObject *arguments)
{
    PyObject *tickets;
    fl_iterator *native = PyArg_ParseTuple(arguments, "S", &tickets) ? usable(self) : NULL;
    if (!native)
        return NULL;
    const fl_ticket *first = (const fl_ticket *)PyBytes_AsString(tickets);
    int64_t count = PyBytes_Size(tickets) / (Py_ssize_t)sizeof *first;
    PyObject **latest = &((iterator *)self)->computed;
    size_t size;
    void *parcel = buffer_reclaim(*latest, &size);
    Py_CLEAR(*latest);
    fl_error err;
    PyThreadState *thread = let_go(self);
    fl_status status = fl_iterator_compute(native, first, count, &parcel, &size, &err);
    take_back(self, thread);
    return Py_XNewRef(*latest = buffer_or_failure(status, parcel, size, &err));
}

static PyObject *iterator_cancel(PyObject *object, PyObject *unused)
{
    iterator *self = (iterator *)object;
    if (self->iterator)
        fl_iterator_cancel(self->iterator);
    Py_RETURN_NONE;
}

static PyObject *iterator_drop_function_caches(PyObject *object, PyObject *unused)
{
    fl_iterator *native = usable(object);
    if (!native)
        return NULL;
    fl_iterator_drop_function_caches(native);
    Py_RETURN_NONE;
}

/* One that another thread is waiting in is freed with its last reference instead. */
static PyObject *iterator_close(PyObject *object, PyObject *unused)
{
    iterator *self = (iterator *)object;
    if (self->iterator && !self->waiting)
        stop(self);
    Py_RETURN_NONE;
}

static void iterator_dealloc(PyObject *object)
{
    iterator *self = (iterator *)object;
    if (self->iterator)
        stop(self);
    Py_DECREF(self->job);
    Py_XDECREF(self->names);
    Py_XDECREF(self->computed);
    free_object(object);
}

PyType_Spec iterator_spec = {
    .name = "feedline._native.Iterator",
    .basicsize = sizeof(iterator),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            { Py_tp_dealloc, iterator_dealloc },
            { Py_tp_members,
              (PyMemberDef[]){ { "names", T_OBJECT_EX, offsetof(iterator, names), READONLY }, { 0 } } },
            { Py_tp_methods,
              (PyMethodDef[]){
                  { "next", iterator_next, METH_O },
                  { "save", iterator_save, METH_NOARGS },
                  { "mix", iterator_mix, METH_NOARGS },
                  { "profile", iterator_profile, METH_NOARGS },
                  { "restore", iterator_restore, METH_VARARGS },
                  { "seek", iterator_seek, METH_VARARGS },
                  { "statistic", iterator_statistic, METH_VARARGS },
                  { "drop_function_caches", iterator_drop_function_caches, METH_NOARGS },
                  { "brief", iterator_brief, METH_NOARGS },
                  { "take_tickets", iterator_take_tickets, METH_VARARGS },
                  { "supply", iterator_supply, METH_VARARGS },
                  { "compute", iterator_compute, METH_VARARGS },
                  { "cancel", iterator_cancel, METH_NOARGS },
                  { "close", iterator_close, METH_NOARGS },
                  { 0 },
              } },
            { 0 },
        },
};
