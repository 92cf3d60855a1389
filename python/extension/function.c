/* A Python callable as a job's function. Rows that are known beforehand are served without the GIL. */
#include "python/extension/native.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <structmember.h>

#include "python/extension/workers.h"

typedef struct array {
    Py_buffer view;
    int code;
} array;

/* An output for each column, with one more dimension in front. */
typedef struct table {
    int64_t epoch;
    Py_ssize_t count;
    array *arrays;
} table;

typedef struct function {
    PyObject_HEAD PyObject
        *callable; /* None if the table holds every row of every epoch, and so needs no lock. */
    pthread_rwlock_t lock;
    table table;
    workers *workers; /* If the callable runs in processes, and not here. */
    atomic_bool closed;
    atomic_bool has_changed; /* Since its identity was taken. */
    int calls;               /* In progress. */
} function;

static bool array_open(PyObject *pair, int flags, array *out)
{
    PyObject *object;
    return PyArg_ParseTuple(pair, "Oi", &object, &out->code) &&
           PyObject_GetBuffer(object, &out->view, flags) == 0;
}

/* Copies what lies at `in`, from `axis` on, and returns where it ends in `out`. */
static char *gather(char *out, const char *in, const Py_buffer *view, int axis)
{
    Py_ssize_t size = view->itemsize;
    int dense = view->ndim;
    while (dense > axis && (view->strides[dense - 1] == size || view->shape[dense - 1] == 1))
        size *= view->shape[--dense];
    if (dense == axis)
        return mempcpy(out, in, (size_t)size);
    for (Py_ssize_t i = 0; i < view->shape[axis]; i++, in += view->strides[axis])
        out = dense == axis + 1 ? mempcpy(out, in, (size_t)size) : gather(out, in, view, axis + 1);
    return out;
}

static void swap_bytes(char *data, size_t size, size_t item_size)
{
    for (char *item = data; item < data + size; item += item_size) {
        for (char *low = item, *high = item + item_size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

fl_status call_output(fl_call *call, int code, int bits, int ndim, const int64_t *shape, void **data)
{
    if (code == BYTES_CODE)
        return fl_call_output_bytes(call, ndim, shape, data);
    return code == TEXT_CODE ? fl_call_output_text(call, ndim, shape, data)
                             : fl_call_output(call, type_of(code, bits), ndim, shape, data);
}

fl_status call_fail_with(fl_call *call, PyObject *failure)
{
    int is_bad_row;
    const char *message;
    unsigned long long token;
    return PyArg_ParseTuple(failure, "psK", &is_bad_row, &message, &token)
               ? fl_call_fail_with_token(call, is_bad_row ? FL_ERR_DATA : FL_ERR_IO, message, token)
               : FL_ERR_USAGE;
}

/* One row of the array, or with -1 the whole of it. */
static fl_status give(fl_call *call, const array *from, int64_t row)
{
    const Py_buffer *view = &from->view;
    int skipped = row >= 0, ndim = view->ndim - skipped;
    int64_t shape[PyBUF_MAX_NDIM];
    size_t size = (size_t)view->itemsize;
    for (int axis = 0; axis < ndim; axis++)
        size *= (size_t)(shape[axis] = view->shape[axis + skipped]);
    void *data;
    fl_status status = call_output(call, from->code, 8 * (int)view->itemsize, ndim, shape, &data);
    if (status != FL_OK || size == 0)
        return status;
    gather(data, (const char *)view->buf + (skipped ? row * view->strides[0] : 0), view, skipped);
    if (view->format && view->format[0] == '>')
        swap_bytes(data, size, (size_t)view->itemsize);
    return FL_OK;
}

static fl_status give_row(fl_call *call, const table *from)
{
    fl_status status = FL_OK;
    int64_t row = fl_call_index(call);
    for (const array *each = from->arrays; each < from->arrays + from->count && status == FL_OK; each++)
        status = each->view.ndim > 0 && row >= 0 && row < each->view.shape[0]
                     ? give(call, each, row)
                     : fl_call_fail(call, FL_ERR_USAGE, "there is no such row");
    return status;
}

static fl_status give_result(fl_call *call, PyObject *result)
{
    if (result == Py_None)
        return FL_END;
    if (PyTuple_Check(result))
        return call_fail_with(call, result);
    fl_status status = FL_OK;
    for (Py_ssize_t i = 0; i < PyList_Size(result) && status == FL_OK; i++) {
        array output;
        if (!array_open(PyList_GetItem(result, i), PyBUF_C_CONTIGUOUS, &output))
            return FL_ERR_USAGE;
        status = give(call, &output, -1);
        PyBuffer_Release(&output.view);
    }
    return status;
}

/* A tuple of columns; for a batch, a list with one for each row. */
static PyObject *inputs_of(const fl_call *call)
{
    /* A lane's row is copied only once, however many rows it becomes. */
    if (fl_call_lane(call) >= 0 && fl_call_index(call) > 0)
        return PyTuple_New(0);
    if (!fl_call_row(call, 0))
        return columns_copying(fl_call_inputs(call));
    PyObject *rows = PyList_New(0);
    for (int64_t i = 0; rows && fl_call_row(call, i); i++) {
        PyObject *row = columns_copying(fl_call_row(call, i));
        if (!row || PyList_Append(rows, row) < 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    return rows;
}

static fl_status call_python(fl_call *call, function *self)
{
    self->calls++;
    fl_dialect dialect = fl_use_dialect(FL_DIALECT_PYTHON); /* The callable may run a job that has another. */
    PyObject *result = PyObject_CallFunction(self->callable, "NLLKi", inputs_of(call),
                                             (long long)fl_call_epoch(call), (long long)fl_call_index(call),
                                             (unsigned long long)fl_call_seed(call), fl_call_lane(call));
    fl_use_dialect(dialect);
    fl_status status = result ? give_result(call, result) : FL_ERR_NO_MEMORY;
    /* The callable reports the user's exceptions in its result, so this one is none of theirs. */
    PyErr_Clear();
    Py_XDECREF(result);
    self->calls--;
    return status;
}

/* A worker stays one Python thread for life: that is quicker, and threading.local() keeps its values. */
typedef struct attachment {
    PyThreadState *thread;
    PyGILState_STATE before;
} attachment;

static void detach(void *local)
{
    attachment *self = local;
    if (is_finalizing())
        return;
    PyEval_RestoreThread(self->thread);
    PyGILState_Release(self->before);
}

bool function_needs_gil(PyObject *self)
{
    return ((function *)self)->callable != Py_None;
}

static fl_status answer(fl_call *call, function *self)
{
    if (self->closed)
        return FL_ERR_CANCELLED;
    if (self->workers)
        return workers_call(self->workers, call);
    if (self->callable == Py_None)
        return give_row(call, &self->table);
    pthread_rwlock_rdlock(&self->lock);
    bool is_known = self->table.count > 0 && self->table.epoch == fl_call_epoch(call);
    fl_status status = is_known ? give_row(call, &self->table) : FL_OK;
    pthread_rwlock_unlock(&self->lock);
    if (is_known)
        return status;

    if (is_finalizing())
        return FL_ERR_CANCELLED;
    attachment *local = fl_call_local(call, sizeof *local, detach);
    if (!local)
        return FL_ERR_NO_MEMORY;
    if (local->thread)
        PyEval_RestoreThread(local->thread);
    else
        local->before = PyGILState_Ensure();
    status = self->closed ? FL_ERR_CANCELLED : call_python(call, self);
    local->thread = PyEval_SaveThread();
    return status;
}

fl_status function_call(fl_call *call, void *user)
{
    function *self = user;
    fl_status status = answer(call, self);
    if (self->has_changed)
        fl_call_keep_from_cache(call);
    return status;
}

static void table_free(table *self)
{
    for (Py_ssize_t i = 0; i < self->count; i++)
        PyBuffer_Release(&self->arrays[i].view);
    free(self->arrays);
}

static PyObject *function_serve(PyObject *object, PyObject *arguments)
{
    function *self = (function *)object;
    long long epoch;
    PyObject *outputs;
    if (!PyArg_ParseTuple(arguments, "LO!", &epoch, &PyList_Type, &outputs))
        return NULL;
    table fresh = { epoch, 0, calloc((size_t)PyList_Size(outputs) + 1, sizeof(array)) };
    if (!fresh.arrays)
        return PyErr_NoMemory();
    for (; fresh.count < PyList_Size(outputs); fresh.count++) {
        if (!array_open(PyList_GetItem(outputs, fresh.count), PyBUF_RECORDS_RO, &fresh.arrays[fresh.count])) {
            table_free(&fresh);
            return NULL;
        }
    }
    pthread_rwlock_wrlock(&self->lock);
    table stale = self->table;
    self->table = fresh;
    pthread_rwlock_unlock(&self->lock);
    table_free(&stale);
    Py_RETURN_NONE;
}

static PyObject *function_use_processes(PyObject *object, PyObject *arguments)
{
    function *self = (function *)object;
    int limit;
    if (!PyArg_ParseTuple(arguments, "i", &limit))
        return NULL;
    self->workers = workers_create(self->callable, &self->calls, limit);
    return self->workers ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *function_keep_from_cache(PyObject *object, PyObject *unused)
{
    ((function *)object)->has_changed = true;
    Py_RETURN_NONE;
}

static PyObject *function_close(PyObject *object, PyObject *unused)
{
    function *self = (function *)object;
    self->closed = true;
    if (self->workers)
        workers_close(self->workers);
    Py_RETURN_NONE;
}

static PyObject *function_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *callable;
    function *self =
        PyArg_ParseTuple(arguments, "O", &callable) ? (function *)PyType_GenericAlloc(type, 0) : NULL;
    if (self) {
        self->callable = Py_NewRef(callable);
        self->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    }
    return (PyObject *)self;
}

static void function_dealloc(PyObject *object)
{
    function *self = (function *)object;
    table_free(&self->table);
    workers_free(self->workers);
    Py_DECREF(self->callable);
    free_object(object);
}

PyType_Spec function_spec = {
    .name = "feedline._native.Function",
    .basicsize = sizeof(function),
    .slots =
        (PyType_Slot[]){
            { Py_tp_new, function_new },
            { Py_tp_dealloc, function_dealloc },
            { Py_tp_members,
              (PyMemberDef[]){ { "calls", T_INT, offsetof(function, calls), READONLY }, { 0 } } },
            { Py_tp_methods, (PyMethodDef[]){ { "serve", function_serve, METH_VARARGS },
                                              { "use_processes", function_use_processes, METH_VARARGS },
                                              { "keep_from_cache", function_keep_from_cache, METH_NOARGS },
                                              { "close", function_close, METH_NOARGS },
                                              { 0 } } },
            { 0 },
        },
};
