// Adam and L-BFGS fit a linear model as the C library's do.

#include "classic.h"

#include <unistd.h>

static tensor *weights, *inputs;

static tensor *squared_error(void) {
    weights = param(R(4, 3));
    inputs = R(4, 16);
    tensor *targets = R(3, 16);
    return OP(ggml_sum, OP(ggml_sqr, OP(ggml_sub, OP(ggml_mul_mat, weights, inputs), targets)));
}

static struct ggml_opt_params quiet(enum ggml_opt_type type) {
    struct ggml_opt_params params = CALL(ggml_opt_default_params)(type);
    params.print_forward_graph = params.print_backward_graph = false;
    params.graph_size = 64;
    return params;
}

static void note_defaults(void) {
    const struct ggml_opt_params a = CALL(ggml_opt_default_params)(GGML_OPT_ADAM);
    const struct ggml_opt_params l = CALL(ggml_opt_default_params)(GGML_OPT_LBFGS);
    EACH(struct ggml_opt_params, p, a, l) {
        EACH(double, value, p.type, p.graph_size, p.n_threads, p.past, p.delta, p.max_no_improvement,
             p.print_forward_graph, p.print_backward_graph, p.n_gradient_accumulation, p.adam.n_iter, p.adam.sched,
             p.adam.decay, p.adam.decay_min_ndim, p.adam.alpha, p.adam.beta1, p.adam.beta2, p.adam.eps, p.adam.eps_f,
             p.adam.eps_g, p.adam.gclip, p.lbfgs.m, p.lbfgs.n_iter, p.lbfgs.max_linesearch, p.lbfgs.eps, p.lbfgs.ftol,
             p.lbfgs.wolfe, p.lbfgs.min_step, p.lbfgs.max_step, p.lbfgs.linesearch) {
            note(value);
        }
    }
}

// Runs to the end, in the library's own context.
static void converge(enum ggml_opt_type type) {
    struct ggml_opt_params params = quiet(type);
    params.adam.alpha = 0.02f;
    params.lbfgs.eps = 1e-2f;
    tensor *loss = squared_error();
    CHECK(CALL(ggml_opt)(NULL, params, loss) == GGML_OPT_OK);
    note_elements(weights);
}

static struct ggml_opt_context state;
static int calls, last_call;

static void before_each_run(void *data, int batch, float *schedule, bool *cancel) {
    CHECK(data == &state);
    note(batch);
    note(state.iter);
    *schedule *= 0.99f;
    *cancel = ++calls == last_call;
}

// Takes a few steps twice, and notes all that a caller can see on the way.
static void resume(struct ggml_opt_params params, int cancel_at) {
    tensor *loss = squared_error();
    CALL(ggml_build_forward_expand)(graph, loss);
    struct ggml_cgraph *backward = OP(ggml_graph_dup, graph);
    OP(ggml_build_backward_expand, graph, backward, true);
    OP(ggml_opt_init, &state, params, 12);
    calls = 0;
    last_call = cancel_at;
    for (int round = 0; round < 2; round++) {
        const enum ggml_opt_result result =
            OP(ggml_opt_resume_g, &state, loss, graph, backward, before_each_run, &state);
        note(result);
        note(calls);
        if (result == GGML_OPT_INVALID_WOLFE) return;
        note(state.loss_before);
        note(state.loss_after);
        note_elements(weights);
        note_elements(params.type == GGML_OPT_ADAM ? state.adam.m : state.lbfgs.lms);
    }
}

static void adam(int variant) {
    struct ggml_opt_params params = quiet(GGML_OPT_ADAM);
    params.adam.n_iter = 12;
    params.adam.alpha = variant == 4 ? 2 : 0.05f;
    params.adam.decay = variant == 1 ? 0.1f : 0;
    params.adam.gclip = variant == 1 ? 3 : 0;
    params.n_gradient_accumulation = variant == 2 ? 3 : 1;
    params.past = variant == 3 ? 3 : 0;
    params.delta = 0.3f;
    params.max_no_improvement = 2;
    resume(params, variant == 2 ? 8 : 0);
}

static void lbfgs(int variant) {
    struct ggml_opt_params params = quiet(GGML_OPT_LBFGS);
    params.lbfgs.n_iter = 2;
    params.lbfgs.m = 3;
    params.lbfgs.linesearch = variant % 3;
    params.lbfgs.wolfe = variant == 4 ? 1 : variant == 2 ? 0.3f : 0.9f;
    params.past = variant == 5 ? 2 : 0;
    params.delta = 0.3f;
    resume(params, variant == 3 ? 3 : 0);
}

static void test_drawings(void) {
    char folder[] = "/tmp/drawings-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    begin(false);
    struct ggml_opt_params params = ggml_opt_default_params(GGML_OPT_ADAM);
    params.adam.n_iter = 1;
    tensor *loss = squared_error();
    ggml_opt_init(NULL, &state, params, 12);
    CHECK(ggml_opt_resume(ctx, &state, loss) == GGML_OPT_DID_NOT_CONVERGE && state.iter == 1);
    CHECK(unlink("opt-forward.dot") == 0 && unlink("opt-backward.dot") == 0 && rmdir(folder) == 0);
    ggml_free(state.ctx);
    ggml_free(ctx);
}

int main(void) {
    AGREE(0, note_defaults());
    AGREE(1e-3, converge(GGML_OPT_ADAM));
    AGREE(1e-3, converge(GGML_OPT_LBFGS));
    for (int variant = 0; variant < 5; variant++) AGREE(1e-4, adam(variant));
    for (int variant = 0; variant < 6; variant++) AGREE(1e-4, lbfgs(variant));
    test_drawings();
    return conclude();
}
