// Training ends with the C library's weights and measures, for each loss, optimiser and period.
#include "oracle.h"

#include <stdbool.h>

static bool on_oracle;
#define CALL(function) (on_oracle ? ORACLE(function) : function)
#include "small_model.h"

struct outcome {
    float weights[WEIGHTS];
    // The loss, the accuracy and the uncertainty of each, in training and in validation.
    double measures[2][4];
    size_t context_bytes;
};

static struct outcome train(enum ggml_opt_loss_type loss, int optimizer, int period, bool fixed) {
    struct model model = model_new(loss >= GGML_OPT_LOSS_TYPE_CROSS_ENTROPY);
    struct ggml_opt_params params = model_params(&model, loss);
    IF_SGD(params.optimizer = optimizer);
    UNLESS_SGD(CHECK(optimizer == 0));
    params.opt_period = period;
    ggml_opt_context_t opt = CALL(ggml_opt_init)(fixed ? params : without_model(params));
    ggml_opt_result_t results[] = {CALL(ggml_opt_result_init)(), CALL(ggml_opt_result_init)()};
    if (fixed) {
        CALL(ggml_opt_epoch)(opt, model.dataset, results[0], results[1], 6 * BATCH, NULL, NULL);
        CALL(ggml_opt_reset)(opt, true);
        CALL(ggml_opt_epoch)(opt, model.dataset, results[0], results[1], 3 * BATCH, NULL, NULL);
    } else {
        // Only one step: after it, the C library keeps the old gradients.
        for (int batch = 0; batch < 6; batch++) {
            IF_OPT_DYNAMIC_GRAPHS(model_run(&model, opt, batch, batch < period, results[batch >= period]));
        }
    }

    struct outcome outcome = {.context_bytes = CALL(ggml_used_mem)(model.compute)};
    model_weights(&model, outcome.weights);
    for (int i = 0; i < 2; i++) {
        CALL(ggml_opt_result_loss)(results[i], &outcome.measures[i][0], &outcome.measures[i][1]);
        CALL(ggml_opt_result_accuracy)(results[i], &outcome.measures[i][2], &outcome.measures[i][3]);
        CALL(ggml_opt_result_free)(results[i]);
    }
    CALL(ggml_opt_free)(opt);
    model_free(&model);
    return outcome;
}

static bool close_to(double ours, double theirs) {
    return isnan(theirs) ? isnan(ours) : fabs(ours - theirs) <= 1e-4 * (1 + fabs(theirs));
}

int main(void) {
    struct ggml_opt_optimizer_params defaults[] = {ggml_opt_get_default_optimizer_params(NULL),
                                                   ORACLE(ggml_opt_get_default_optimizer_params)(NULL)};
    IF_OPT_DYNAMIC_GRAPHS(defaults[0] = ggml_opt_get_constant_optimizer_params(&defaults[0]));
    CHECK(memcmp(&defaults[0], &defaults[1], sizeof defaults[0]) == 0);

    for (int variant = 0; variant < 32; variant++) {
        const int loss = variant & 3, optimizer = variant >> 2 & 1, period = variant & 8 ? 3 : 1, fixed = variant >> 4;
        if (UNLESS_SGD(optimizer ||) UNLESS_OPT_DYNAMIC_GRAPHS(!fixed ||) false) {
            continue;
        }
        printf("loss %d, optimiser %d, period %d, fixed graphs %d\n", loss, optimizer, period, fixed);
        on_oracle = false;
        struct outcome ours = train(loss, optimizer, period, fixed);
        on_oracle = true;
        struct outcome theirs = train(loss, optimizer, period, fixed);
        for (int i = 0; i < WEIGHTS; i++) {
            CHECK(close_to(ours.weights[i], theirs.weights[i]));
        }
        for (int i = 0; i < 8; i++) {
            CHECK(close_to(ours.measures[i / 4][i % 4], theirs.measures[i / 4][i % 4]));
        }
        CHECK(ours.context_bytes <= theirs.context_bytes);
    }
    return 0;
}
