// Times llama.cpp on a few tokens at once, as speculative decoding checks a draft: every token gets its logits.

#include "llama_session.h"

#include <random>

static double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// Reports the cost of --tokens tokens over that of one, after the --depth tokens in --state.
// A shared machine's speed changes within a second, so each of the --turns gives a ratio of two passes in a row.
static void bench(const Options &options) {
    const int depth = options.number("--depth", 0), count = options.number("--tokens", 4),
              turns = options.number("--turns", 11);
    Session session(options);
    session.start(depth + (count + 1) * (turns + 1));
    if (depth > 0) {
        size_t n_saved = 0;
        llama_token unused;
        require(llama_state_seq_load_file(session.context(), options.text("--state").c_str(), 0, &unused, 0, &n_saved) >
                    0,
                "cannot restore the state");
    }

    std::minstd_rand random;
    const auto seconds = [&](int size) {
        Tokens tokens(size);
        std::generate(tokens.begin(), tokens.end(), [&] { return random() % session.n_vocab(); });
        std::vector<int8_t> wanted(size, true);
        llama_batch batch = llama_batch_get_one(tokens.data(), size);
        batch.logits = wanted.data();
        const Stopwatch stopwatch;
        require(llama_decode(session.context(), batch) == 0, "decoding failed");
        llama_synchronize(session.context());
        return stopwatch.seconds();
    };
    seconds(count); // The warm-up.
    std::vector<double> ones, drafts, ratios;
    for (int turn = 0; turn < turns; turn++) {
        ones.push_back(seconds(1));
        drafts.push_back(seconds(count));
        ratios.push_back(drafts.back() / ones.back());
    }
    report("one_ms", median(ones) * 1e3);
    report("draft_ms", median(drafts) * 1e3);
    report("draft_cost", median(ratios));
}

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    llama_backend_init();
    return run_command(argc, argv, {{"bench", bench}});
}
