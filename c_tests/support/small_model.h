// A perceptron with one hidden layer, and a task for it: is a point's x, or its y, further from 0?
// Define CALL first to choose the library.
#pragma once

#include "check.h"
#include "ggml-alloc.h"
#include "ggml-cpu.h"
#include "ggml-opt.h"
#include "release.h"

#include <math.h>
#include <string.h>

#ifndef CALL
#define CALL(function) function
#endif

enum { EXAMPLES = 96, BATCH = 8, HIDDEN = 12, CLASSES = 2, WEIGHTS = HIDDEN * (2 + 1 + CLASSES) };

struct model {
    ggml_backend_t backend;
    ggml_backend_sched_t sched;
    ggml_backend_buffer_t buffer;
    struct ggml_context *fixed, *compute;
    struct ggml_tensor *inputs, *outputs, *layers[3];
    ggml_opt_dataset_t dataset;
};

static inline float next_signed(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return (float)(*state >> 8) / (1 << 23) - 1;
}

// Builds the model's graph anew.
static inline void model_build(struct model *model) {
    CALL(ggml_free)(model->compute);
    size_t size = 256 * CALL(ggml_tensor_overhead)();
    size += 3 * CALL(ggml_graph_overhead_custom)(GGML_DEFAULT_GRAPH_SIZE, true);
    struct ggml_context *ctx = model->compute = CALL(ggml_init)((struct ggml_init_params){size, NULL, true});
    struct ggml_tensor *hidden = CALL(ggml_mul_mat)(ctx, model->layers[0], model->inputs);
    hidden = CALL(ggml_relu)(ctx, CALL(ggml_add)(ctx, hidden, model->layers[1]));
    model->outputs = CALL(ggml_mul_mat)(ctx, model->layers[2], hidden);
}

static inline struct model model_new(bool with_labels) {
    struct model model = {.backend = CALL(ggml_backend_cpu_init)()};
    CALL(ggml_backend_cpu_set_n_threads)(model.backend, 1);
    model.sched = CALL(ggml_backend_sched_new)(&model.backend, NULL, 1, GGML_DEFAULT_GRAPH_SIZE,
                                               false IF_SCHED_OP_OFFLOAD(, true));
    model.fixed = CALL(ggml_init)((struct ggml_init_params){4 * CALL(ggml_tensor_overhead)(), NULL, true});
    model.inputs = CALL(ggml_new_tensor_2d)(model.fixed, GGML_TYPE_F32, 2, BATCH);
    model.layers[0] = CALL(ggml_new_tensor_2d)(model.fixed, GGML_TYPE_F32, 2, HIDDEN);
    model.layers[1] = CALL(ggml_new_tensor_1d)(model.fixed, GGML_TYPE_F32, HIDDEN);
    model.layers[2] = CALL(ggml_new_tensor_2d)(model.fixed, GGML_TYPE_F32, HIDDEN, CLASSES);
    model.buffer = CALL(ggml_backend_alloc_ctx_tensors)(model.fixed, model.backend);
    uint32_t state = 1;
    for (int layer = 0; layer < 3; layer++) {
        CALL(ggml_set_param)(PARAM(model.fixed, model.layers[layer]));
        for (int64_t i = 0; i < ggml_nelements(model.layers[layer]); i++) {
            ((float *)model.layers[layer]->data)[i] = 0.5f * next_signed(&state);
        }
    }
    model_build(&model);

    model.dataset = CALL(ggml_opt_dataset_init)(IF_OPT_DYNAMIC_GRAPHS(GGML_TYPE_F32, GGML_TYPE_F32, ) 2,
                                                with_labels * CLASSES, EXAMPLES, 2);
    float *points = CALL(ggml_opt_dataset_data)(model.dataset)->data;
    for (int i = 0; i < 2 * EXAMPLES; i++) {
        points[i] = next_signed(&state);
    }
    for (int i = 0; with_labels && i < 2 * EXAMPLES; i++) {
        ((float *)CALL(ggml_opt_dataset_labels)(model.dataset)->data)[i] = fabsf(points[i]) > fabsf(points[i ^ 1]);
    }
    return model;
}

static inline void model_free(struct model *model) {
    CALL(ggml_opt_dataset_free)(model->dataset);
    CALL(ggml_backend_sched_free)(model->sched);
    CALL(ggml_backend_buffer_free)(model->buffer);
    CALL(ggml_backend_free)(model->backend);
    CALL(ggml_free)(model->compute);
    CALL(ggml_free)(model->fixed);
}

static inline void model_weights(const struct model *model, float weights[WEIGHTS]) {
    for (int layer = 0; layer < 3; layer++) {
        memcpy(weights, model->layers[layer]->data, ggml_nbytes(model->layers[layer]));
        weights += ggml_nelements(model->layers[layer]);
    }
}

static inline struct ggml_opt_optimizer_params brisk_settings(void *userdata) {
    (void)userdata;
    return (struct ggml_opt_optimizer_params){{0.02f, 0.9f, 0.99f, 1e-3f, 0.01f} IF_SGD(, {0.02f, 0.01f})};
}

// For graphs that are built once.
static inline struct ggml_opt_params model_params(const struct model *model, enum ggml_opt_loss_type loss) {
    struct ggml_opt_params params =
        CALL(ggml_opt_default_params)(model->sched, UNLESS_OPT_DYNAMIC_GRAPHS(NULL, NULL, NULL, ) loss);
    params.ctx_compute = model->compute;
    params.inputs = model->inputs;
    params.outputs = model->outputs;
    params.get_opt_pars = brisk_settings;
    return params;
}

static inline struct ggml_opt_params without_model(struct ggml_opt_params params) {
    params.ctx_compute = NULL;
    params.inputs = params.outputs = NULL;
    return params;
}

#ifdef RGGML_HAS_OPT_DYNAMIC_GRAPHS
// Runs one batch, with a new graph if training needs one.
static inline void model_run(struct model *model, ggml_opt_context_t opt, int batch, bool train,
                             ggml_opt_result_t result) {
    if (!CALL(ggml_opt_static_graphs)(opt)) {
        model_build(model);
        struct ggml_cgraph *graph = CALL(ggml_new_graph_custom)(model->compute, GGML_DEFAULT_GRAPH_SIZE, true);
        CALL(ggml_build_forward_expand)(graph, model->outputs);
        CALL(ggml_opt_prepare_alloc)(opt, model->compute, graph, model->inputs, model->outputs);
    }
    CALL(ggml_opt_alloc)(opt, train);
    CALL(ggml_opt_dataset_get_batch)(model->dataset, model->inputs, CALL(ggml_opt_labels)(opt), batch);
    CALL(ggml_opt_eval)(opt, result);
}
#endif
