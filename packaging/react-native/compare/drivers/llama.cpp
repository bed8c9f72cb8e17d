// Runs llama.cpp. Every command also takes the options of Session.

#include "llama_session.h"

#include <iostream>
#include <random>

// Streams the answer to --prompt, of at most --tokens tokens.
static void chat(const Options &options) {
    Session session(options);
    const Tokens prompt = session.tokenize(session.as_chat(options.text("--prompt")));
    const int limit = options.number("--tokens", 256);
    session.start(prompt.size() + limit);
    llama_sampler_ptr sampler(llama_sampler_init_greedy());

    const Stopwatch reading;
    session.decode(prompt);
    const double prompt_speed = prompt.size() / reading.seconds();

    const Stopwatch writing;
    int count = 0;
    for (; count < limit; count++) {
        const llama_token token = llama_sampler_sample(sampler.get(), session.context(), -1);
        if (llama_vocab_is_eog(session.vocab(), token)) {
            break;
        }
        fputs(session.piece(token).c_str(), stdout);
        fflush(stdout);
        session.decode({token});
    }
    puts("");
    fflush(stdout);
    fprintf(stderr, "(prompt: %zu tokens, %.0f a second; answer: %d tokens, %.1f a second)\n", prompt.size(),
            prompt_speed, count, count / writing.seconds());
}

// Writes the logits of the first --tokens tokens of the file --text, computed --batch tokens at a time.
// Halfway, `--halfway restore` moves to a new context through a saved state, `--halfway generate` goes on token by token,
// and `--halfway shift` drops half of the past and moves the rest back, as a chat does when its context is full.
static void logits(const Options &options) {
    Session session(options);
    const Tokens tokens = session.tokenize(read_file(options.text("--text")));
    const int count = options.number("--tokens", tokens.size());
    require(size_t(count) <= tokens.size(), "the text has only " + std::to_string(tokens.size()) + " tokens");
    session.start(count);

    int batch = options.number("--batch", Session::BATCH);
    const auto write = [&](int begin, int end) {
        for (; begin < end; begin += batch) {
            session.write_logits({tokens.begin() + begin, tokens.begin() + std::min(begin + batch, end)});
        }
    };
    const int half = count / 2;
    const std::string halfway = options.has("--halfway") ? options.text("--halfway") : "";
    write(0, half);
    if (halfway == "restore") {
        std::vector<uint8_t> state(llama_state_get_size(session.context()));
        state.resize(llama_state_get_data(session.context(), state.data(), state.size()));
        session.start(count);
        require(llama_state_set_data(session.context(), state.data(), state.size()) > 0, "cannot restore the state");
    } else if (halfway == "shift") {
        const int kept = 4, dropped = half / 2;
        require(llama_memory_seq_rm(session.memory(), 0, kept, kept + dropped), "cannot drop tokens");
        llama_memory_seq_add(session.memory(), 0, kept + dropped, half, -dropped);
    } else if (halfway == "generate") {
        batch = 1;
    } else {
        require(halfway.empty(), "--halfway is restore, shift or generate");
    }
    write(half, count);
}

// Writes the embedding of --prompt.
static void embed(const Options &options) {
    Session session(options);
    session.start(Session::BATCH, true);
    session.decode(session.tokenize(options.text("--prompt")));
    write_floats(llama_get_embeddings_seq(session.context(), 0), session.n_embd());
}

static Tokens random_tokens(const Session &session, int count) {
    std::minstd_rand random;
    Tokens tokens(count);
    std::generate(tokens.begin(), tokens.end(), [&] { return random() % session.n_vocab(); });
    return tokens;
}

// Saves a context of --depth tokens to the file --state.
static void fill(const Options &options) {
    Session session(options);
    const int depth = options.number("--depth", 0);
    session.start(depth);
    session.decode(random_tokens(session, depth));
    require(llama_state_seq_save_file(session.context(), options.text("--state").c_str(), 0, nullptr, 0) > 0,
            "cannot save the state");
}

// Times a prompt of --prompt-tokens and the generation of --tokens, each after the --depth tokens in --state.
static void bench(const Options &options) {
    const int depth = options.number("--depth", 0);
    const int n_prompt = options.number("--prompt-tokens", 512);
    const int n_generated = options.number("--tokens", 32);

    const Stopwatch starting;
    Session session(options);
    session.start(depth + std::max({n_prompt, n_generated, 1}));
    report("load_ms", starting.seconds() * 1e3);
    // This token is also the warm-up: it touches every weight.
    session.decode({0});
    report("first_token_ms", starting.seconds() * 1e3);

    if (depth > 0) {
        size_t n_saved = 0;
        llama_token unused; // Given no place for tokens, newer releases only count them.
        require(llama_state_seq_load_file(session.context(), options.text("--state").c_str(), 0, &unused, 0, &n_saved) >
                    0,
                "cannot restore the state");
    }
    const auto time = [&](const char *name, int count, int at_once) {
        llama_memory_seq_rm(session.memory(), 0, depth, -1);
        require(llama_memory_seq_pos_max(session.memory(), 0) == depth - 1, "the state has another depth");
        const Tokens tokens = random_tokens(session, count);
        report_rate(name, count, [&] {
            for (int done = 0; done < count; done += at_once) {
                session.decode({tokens.begin() + done, tokens.begin() + std::min(done + at_once, count)});
            }
        });
    };
    time("prompt", n_prompt, options.number("--batch", Session::BATCH));
    time("generation", n_generated, 1);
    report_memory();
}

// Answers each size on the standard input with the seconds that such a batch takes in an empty context, which may be
// for --embeddings.
static void batches(const Options &options) {
    Session session(options);
    session.start(Session::BATCH, options.is_on("--embeddings"));
    for (int size; std::cin >> size;) {
        const Tokens tokens = random_tokens(session, 2 * size);
        double seconds = 0;
        // The first batch warms up.
        for (const auto first : {tokens.begin(), tokens.begin() + size}) {
            llama_memory_clear(session.memory(), false);
            const Stopwatch stopwatch;
            session.decode({first, first + size});
            seconds = stopwatch.seconds();
        }
        session.pause();
        std::cout << seconds << std::endl;
    }
}

// Prints what the library says of itself and of the CPU.
static void describe(const Options &) { puts(llama_print_system_info()); }

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    llama_backend_init();
    return run_command(argc, argv,
                       {{"batches", batches},
                        {"bench", bench},
                        {"chat", chat},
                        {"describe", describe},
                        {"embed", embed},
                        {"fill", fill},
                        {"logits", logits}});
}
