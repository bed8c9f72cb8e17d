// Each step uses the gradients of its own batches, however the graphs are given and whatever runs in between.
#include "small_model.h"

static void train(float weights[WEIGHTS], bool fixed, bool validate) {
    struct model model = model_new(true);
    struct ggml_opt_params params = model_params(&model, GGML_OPT_LOSS_TYPE_CROSS_ENTROPY);
    params.opt_period = 2;
    ggml_opt_context_t opt = ggml_opt_init(fixed ? params : without_model(params));
    for (int batch = 0; batch < 8; batch++) {
        model_run(&model, opt, batch, true, NULL);
        if (validate) {
            model_run(&model, opt, 11, false, NULL);
        }
    }
    model_weights(&model, weights);
    ggml_opt_free(opt);
    model_free(&model);
}

static void check_same_weights(bool fixed, bool validate) {
    float expected[WEIGHTS], found[WEIGHTS];
    train(expected, true, false);
    train(found, fixed, validate);
    for (int i = 0; i < WEIGHTS; i++) {
        CHECK(fabsf(found[i] - expected[i]) < 1e-6f);
    }
}

// The C library aborts on this build type.
static void adds_up_gradients_without_steps(void) {
    struct model model = model_new(true);
    struct ggml_opt_params params = model_params(&model, GGML_OPT_LOSS_TYPE_MEAN_SQUARED_ERROR);
    params.build_type = GGML_OPT_BUILD_TYPE_GRAD;
    ggml_opt_context_t opt = ggml_opt_init(params);
    const float *gradient = ggml_opt_grad_acc(opt, model.layers[2])->data;
    model_run(&model, opt, 0, true, NULL);
    const float once = gradient[1];
    model_run(&model, opt, 0, true, NULL);
    CHECK(once != 0 && gradient[1] == 2 * once);
    ggml_opt_reset(opt, false);
    CHECK(gradient[1] == 0);
    ggml_opt_free(opt);
    model_free(&model);
}

static bool always(void *data) {
    (void)data;
    return true;
}

static void leaves_a_failed_batch_out_of_the_result(void) {
    struct model model = model_new(true);
    ggml_opt_context_t opt = ggml_opt_init(model_params(&model, GGML_OPT_LOSS_TYPE_CROSS_ENTROPY));
    ggml_opt_result_t result = ggml_opt_result_init();
    ggml_backend_cpu_set_abort_callback(model.backend, always, NULL);
    ggml_opt_epoch(opt, model.dataset, result, NULL, -1, NULL, NULL);
    double loss = 1;
    ggml_opt_result_loss(result, &loss, NULL);
    CHECK(loss == 0);

    ggml_backend_cpu_set_abort_callback(model.backend, NULL, NULL);
    ggml_opt_epoch(opt, model.dataset, result, NULL, -1, NULL, NULL);
    int64_t examples;
    ggml_opt_result_ndata(result, &examples);
    CHECK(examples == EXAMPLES);
    ggml_opt_result_free(result);
    ggml_opt_free(opt);
    model_free(&model);
}

int main(void) {
    // The C library never clears the gradients of graphs that are given for each batch,
    check_same_weights(false, false);
    // and counts validation batches towards the next step.
    check_same_weights(true, true);
    adds_up_gradients_without_steps();
    leaves_a_failed_batch_out_of_the_result();
    CHECK(!ggml_opt_dataset_init(GGML_TYPE_F32, GGML_TYPE_F32, INT64_MAX / 2, 0, 16, 1));
    return 0;
}
