#include "python/extension/native.h"

typedef struct mindrecord {
    PyObject_HEAD fl_mindrecord_writer *writer;
} mindrecord;

/* A value that the library refuses is a ValueError. */
static PyObject *raise_as(fl_status status, fl_status refusal, const fl_error *err)
{
    return status == refusal ? PyErr_Format(PyExc_ValueError, "%s", err->message)
                             : none_or_failure(status, err);
}

PyObject *mindrecord_describe(PyObject *module, PyObject *arguments)
{
    const char *path;
    char *json;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_mindrecord_describe(path, &json, &err);
    PyEval_RestoreThread(thread);
    return text_or_failure(status, json, &err);
}

PyObject *mindrecord_check(PyObject *module, PyObject *arguments)
{
    const char *options;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "s", &options))
        return NULL;
    return raise_as(fl_mindrecord_create(options, NULL, &err), FL_ERR_JOB, &err);
}

static PyObject *writer_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *options;
    fl_error err;
    mindrecord *self =
        PyArg_ParseTuple(arguments, "s", &options) ? (mindrecord *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self)
        return NULL;
    fl_use_dialect(FL_DIALECT_PYTHON);
    fl_status status = fl_mindrecord_create(options, &self->writer, &err);
    if (status == FL_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return raise_as(status, FL_ERR_JOB, &err);
}

static PyObject *writer_write(PyObject *self, PyObject *arguments)
{
    int shard;
    PyObject *row;
    if (!PyArg_ParseTuple(arguments, "iO!", &shard, &PyList_Type, &row))
        return NULL;
    int count = (int)PyList_Size(row), taken = 0;
    const void **values = calloc((size_t)count + 1, sizeof(void *));
    size_t *sizes = calloc((size_t)count + 1, sizeof *sizes);
    for (; values && sizes && taken < count; taken++) {
        PyObject *value = PyList_GetItem(row, taken);
        if (!(values[taken] = PyBytes_AsString(value)))
            break;
        sizes[taken] = (size_t)PyBytes_Size(value);
    }
    fl_error err;
    PyObject *result =
        !values || !sizes ? PyErr_NoMemory()
        : taken < count
            ? NULL
            : raise_as(fl_mindrecord_write(((mindrecord *)self)->writer, shard, count, values, sizes, &err),
                       FL_ERR_DATA, &err);
    free((void *)values);
    free(sizes);
    return result;
}

static PyObject *writer_commit(PyObject *self, PyObject *unused)
{
    fl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_mindrecord_commit(((mindrecord *)self)->writer, &err);
    PyEval_RestoreThread(thread);
    return none_or_failure(status, &err);
}

static void writer_dealloc(PyObject *self)
{
    fl_mindrecord_free(((mindrecord *)self)->writer);
    free_object(self);
}

static PyMethodDef writer_methods[] = { { "write", writer_write, METH_VARARGS },
                                        { "commit", writer_commit, METH_NOARGS },
                                        { 0 } };

PyType_Spec mindrecord_spec = {
    .name = "feedline._native.MindRecordWriter",
    .basicsize = sizeof(mindrecord),
    .slots = (PyType_Slot[]){ { Py_tp_new, writer_new },
                              { Py_tp_dealloc, writer_dealloc },
                              { Py_tp_methods, writer_methods },
                              { 0 } },
};
