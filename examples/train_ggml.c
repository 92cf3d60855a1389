/*
 * Train a small network with ggml: train_ggml FOLDER
 * FOLDER is what make_fashion_mnist.py wrote. Build it with: cc train_ggml.c -lfeedline -lggml -lggml-base
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <feedline/feedline.h>
#include <ggml-opt.h>

enum {
    PIXELS = 28 * 28,
    HIDDEN = 64,
    CLASSES = 10,
    BATCH = 200,
    EPOCHS = 2,
    MAX_BACKENDS = 3
};

static const char job_text[] = "source: {image_folder: {}}\n"
                               "shuffle: true\n"
                               "stages:\n"
                               "  - decode: {mode: gray}\n"
                               "  - cache\n"
                               "  - normalize: {mean: [73], std: [90]}\n"
                               "  - one_hot: {column: label, num_classes: 10}\n"
                               "  - type_cast: {column: label, data_type: float32}\n"
                               "  - batch: {batch_size: 200, drop_remainder: true}\n";

static fl_error err;

static void check(fl_status status)
{
    if (status < 0) {
        fprintf(stderr, "error: %s\n", err.message);
        exit(1);
    }
}

static void print_warning(const char *message, void *user)
{
    fprintf(stderr, "warning: %s\n", message);
}

static fl_iterator *open_split(const char *folder, const char *split, int epochs)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/png/%s", folder, split);
    fl_job *job;
    fl_iterator *data;
    check(fl_job_parse(job_text, &job, &err));
    check(fl_job_set(job, "source.image_folder.path", path, &err));
    fl_job_set_epochs(job, epochs);
    fl_job_on_warning(job, print_warning, NULL);
    check(fl_iterator_create(job, &data, &err));
    fl_job_free(job);
    return data;
}

static void upload(const fl_batch *batch, const char *name, struct ggml_tensor *tensor)
{
    const DLTensor *column = fl_batch_column(batch, name);
    int64_t count = 1;
    for (int axis = 0; axis < column->ndim; axis++)
        count *= column->shape[axis];
    if (count != ggml_nelements(tensor)) {
        fprintf(stderr, "error: the column '%s' does not fit the network, which takes 28 x 28 images\n",
                name);
        exit(1);
    }
    ggml_backend_tensor_set(tensor, column->data, 0, ggml_nbytes(tensor));
}

/* Returns the accuracy. */
static double run_epoch(fl_iterator *data, ggml_opt_context_t optimizer, bool train)
{
    ggml_opt_result_t result = ggml_opt_result_init();
    fl_batch *batch;
    fl_status status;
    while ((status = fl_iterator_next(data, &batch, &err)) == FL_OK) {
        ggml_opt_alloc(optimizer, train);
        upload(batch, "image", ggml_opt_inputs(optimizer));
        upload(batch, "label", ggml_opt_labels(optimizer));
        fl_batch_release(batch);
        ggml_opt_eval(optimizer, result);
    }
    check(status);
    double accuracy;
    ggml_opt_result_accuracy(result, &accuracy, NULL);
    ggml_opt_result_free(result);
    return accuracy;
}

/* In order of preference: a GPU, a library such as BLAS, and the CPU, which can do whatever those cannot. */
static int open_backends(ggml_backend_t backends[MAX_BACKENDS])
{
    ggml_backend_load_all();
    int count = 0;
    backends[0] = ggml_backend_init_best();
    if (ggml_backend_dev_type(ggml_backend_get_device(backends[0])) == GGML_BACKEND_DEVICE_TYPE_CPU)
        ggml_backend_free(backends[0]);
    else
        count++;
    if ((backends[count] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_ACCEL, NULL)))
        count++;
    backends[count++] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    for (int i = 0; i < count; i++) {
        /* So small a network loses more to waking threads than it gains. */
        ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backends[i]));
        ggml_backend_set_n_threads_t set_threads =
            ggml_backend_reg_get_proc_address(registry, "ggml_backend_set_n_threads");
        if (set_threads)
            set_threads(backends[i], 1);
    }
    return count;
}

static struct ggml_context *new_context(void)
{
    size_t size = GGML_DEFAULT_GRAPH_SIZE * ggml_tensor_overhead() + 3 * ggml_graph_overhead();
    return ggml_init((struct ggml_init_params){ .mem_size = size, .no_alloc = true });
}

static struct ggml_tensor *dense(struct ggml_context *weights, struct ggml_context *graph,
                                 struct ggml_tensor *input, int64_t width)
{
    struct ggml_tensor *matrix = ggml_new_tensor_2d(weights, GGML_TYPE_F32, input->ne[0], width);
    struct ggml_tensor *bias = ggml_new_tensor_1d(weights, GGML_TYPE_F32, width);
    ggml_set_param(matrix);
    ggml_set_param(bias);
    return ggml_add(graph, ggml_mul_mat(graph, matrix, input), bias);
}

static void randomize(struct ggml_context *weights)
{
    for (struct ggml_tensor *t = ggml_get_first_tensor(weights); t; t = ggml_get_next_tensor(weights, t)) {
        float *values = malloc(ggml_nbytes(t));
        GGML_ASSERT(values);
        for (int64_t i = 0; i < ggml_nelements(t); i++)
            values[i] = (float)(drand48() - 0.5) / 10;
        ggml_backend_tensor_set(t, values, 0, ggml_nbytes(t));
        free(values);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: train_ggml FOLDER\n");
        return 2;
    }
    fl_iterator *train = open_split(argv[1], "train", EPOCHS), *test = open_split(argv[1], "test", 1);

    ggml_backend_t backends[MAX_BACKENDS];
    int count = open_backends(backends);
    printf("backend: %s\n", ggml_backend_name(backends[0]));
    ggml_backend_sched_t scheduler =
        ggml_backend_sched_new(backends, NULL, count, GGML_DEFAULT_GRAPH_SIZE, false, true);

    struct ggml_context *weights = new_context(), *graph = new_context();
    struct ggml_opt_optimizer_params rates = ggml_opt_get_default_optimizer_params(NULL);
    struct ggml_opt_params setup = ggml_opt_default_params(scheduler, GGML_OPT_LOSS_TYPE_CROSS_ENTROPY);
    setup.ctx_compute = graph;
    setup.inputs = ggml_new_tensor_2d(weights, GGML_TYPE_F32, PIXELS, BATCH);
    setup.outputs =
        dense(weights, graph, ggml_relu(graph, dense(weights, graph, setup.inputs, HIDDEN)), CLASSES);
    setup.get_opt_pars = ggml_opt_get_constant_optimizer_params;
    setup.get_opt_pars_ud = &rates;
    ggml_backend_buffer_t memory = ggml_backend_alloc_ctx_tensors(weights, backends[0]);
    randomize(weights);
    ggml_opt_context_t optimizer = ggml_opt_init(setup);

    rates.adamw.alpha = 0.004f;
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        double accuracy = run_epoch(train, optimizer, true);
        printf("epoch %d: training accuracy %.4f, %" PRId64 " cache hits so far\n", epoch, accuracy,
               fl_iterator_statistic(train, FL_STAT_CACHE_MEMORY_HITS));
        rates.adamw.alpha /= 4;
    }
    printf("test accuracy: %.4f\n", run_epoch(test, optimizer, false));

    ggml_opt_free(optimizer);
    ggml_backend_buffer_free(memory);
    ggml_free(graph);
    ggml_free(weights);
    ggml_backend_sched_free(scheduler);
    for (int i = 0; i < count; i++)
        ggml_backend_free(backends[i]);
    fl_iterator_free(test);
    fl_iterator_free(train);
    return 0;
}
