// A small model learns its task, and datasets serve each example once.
#include "small_model.h"

static int64_t last_epoch;

static struct ggml_opt_optimizer_params settings_by_epoch(void *epoch) {
    last_epoch = *(const int64_t *)epoch;
    struct ggml_opt_optimizer_params settings = brisk_settings(NULL);
    settings.sgd = (__typeof__(settings.sgd)){0.8f, 0};
    return settings;
}

static int64_t batches_seen;

static void count_batches(bool train, ggml_opt_context_t opt, ggml_opt_dataset_t dataset, ggml_opt_result_t result,
                          int64_t batch, int64_t batches, int64_t start) {
    int64_t examples;
    ggml_opt_result_ndata(result, &examples);
    CHECK(!train && batch == ++batches_seen && examples == batch * BATCH && start <= ggml_time_us());
    CHECK(batches * ggml_opt_inputs(opt)->ne[1] == ggml_opt_dataset_ndata(dataset));
    ggml_opt_epoch_callback_progress_bar(train, opt, dataset, result, batch, batches, start);
}

static double accuracy_of(struct model *model) {
    model_build(model);
    struct ggml_opt_params params = model_params(model, GGML_OPT_LOSS_TYPE_CROSS_ENTROPY);
    params.build_type = GGML_OPT_BUILD_TYPE_FORWARD;
    ggml_opt_context_t opt = ggml_opt_init(params);
    ggml_opt_result_t result = ggml_opt_result_init();
    batches_seen = 0;
    ggml_opt_epoch(opt, model->dataset, NULL, result, 0, NULL, count_batches);
    CHECK(batches_seen == EXAMPLES / BATCH);

    double accuracy;
    int32_t classes[EXAMPLES];
    float points[EXAMPLES][2], labels[EXAMPLES][CLASSES], right = 0;
    ggml_opt_result_accuracy(result, &accuracy, NULL);
    ggml_opt_result_pred(result, classes);
    ggml_opt_dataset_get_batch_host(model->dataset, points, sizeof points, labels, 0);
    for (int i = 0; i < EXAMPLES; i++) {
        right += labels[i][classes[i]];
    }
    CHECK(accuracy == (double)right / EXAMPLES);
    ggml_opt_result_free(result);
    ggml_opt_free(opt);
    return accuracy;
}

static void learns(enum ggml_opt_optimizer_type optimizer) {
    struct model model = model_new(true);
    CHECK(accuracy_of(&model) < 0.7);
    model_build(&model);
    ggml_opt_fit(model.sched, model.compute, model.inputs, model.outputs, model.dataset,
                 GGML_OPT_LOSS_TYPE_CROSS_ENTROPY, optimizer, settings_by_epoch, 60, 2 * BATCH, 0.1f, true);
    CHECK(last_epoch == 60 && accuracy_of(&model) > 0.9);
    model_free(&model);
}

static void shuffles_whole_shards_with_their_labels(void) {
    struct model model = model_new(true);
    ggml_opt_context_t opt = ggml_opt_init(ggml_opt_default_params(model.sched, GGML_OPT_LOSS_TYPE_SUM));
    ggml_opt_dataset_t dataset = ggml_opt_dataset_init(GGML_TYPE_I32, GGML_TYPE_I16, 1, 1, 60, 3);
    for (int i = 0; i < 60; i++) {
        ((int32_t *)ggml_opt_dataset_data(dataset)->data)[i] = i;
        ((int16_t *)ggml_opt_dataset_labels(dataset)->data)[i] = (int16_t)-i;
    }
    ggml_opt_dataset_shuffle(opt, dataset, 48);

    bool seen[60] = {false};
    int moved = 0;
    for (int batch = 0; batch < 10; batch++) {
        int32_t data[6];
        int16_t labels[6];
        ggml_opt_dataset_get_batch_host(dataset, data, sizeof data, labels, batch);
        for (int i = 0, place = batch * 6; i < 6; i++, place++) {
            CHECK(!seen[data[i]] && labels[i] == -data[i] && data[i] % 3 == i % 3 && (place < 48 || data[i] == place));
            seen[data[i]] = true;
            moved += data[i] != place;
        }
    }
    CHECK(moved > 24);
    ggml_opt_dataset_free(dataset);
    ggml_opt_free(opt);
    model_free(&model);
}

int main(void) {
    learns(GGML_OPT_OPTIMIZER_TYPE_ADAMW);
    learns(GGML_OPT_OPTIMIZER_TYPE_SGD);
    shuffles_whole_shards_with_their_labels();
    CHECK(strcmp(ggml_opt_optimizer_name(GGML_OPT_OPTIMIZER_TYPE_SGD), "sgd") == 0);
    CHECK(strcmp(ggml_opt_optimizer_name(GGML_OPT_OPTIMIZER_TYPE_COUNT), "undefined") == 0);
    return 0;
}
