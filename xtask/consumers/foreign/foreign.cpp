// driver MODEL SETUP: writes the logits of a prompt and of a few more tokens.
//
// SETUP is cpu, blas, rpc (some layers on each of two servers) or tensor (every tensor spread over two servers).
// It fails unless that backend and the CPU both get work.

#include "ggml-rpc.h"
#include "llama-cpp.h"

#include <arpa/inet.h>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

// A child process that serves the CPU device on a loopback port, and dies with us.
struct Server {
    std::string endpoint;
    pid_t child;

    Server() {
        // This socket stays bound, so that the system gives the port to no one else.
        const int holder = socket(AF_INET, SOCK_STREAM, 0), on = 1;
        sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        socklen_t length = sizeof address;
        require(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                    bind(holder, reinterpret_cast<sockaddr *>(&address), length) == 0 &&
                    getsockname(holder, reinterpret_cast<sockaddr *>(&address), &length) == 0,
                "cannot reserve a port");
        endpoint = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
        child = fork();
        require(child >= 0, "cannot start a server");
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            dup2(STDERR_FILENO, STDOUT_FILENO);
            ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
            ggml_backend_rpc_start_server(endpoint.c_str(), nullptr, 1, 1, &cpu);
            _exit(1);
        }
    }

    ggml_backend_dev_t connect() const {
        for (int tries = 0; tries < 200 && waitpid(child, nullptr, WNOHANG) == 0; tries++) {
            usleep(50'000);
            if (ggml_backend_reg_t server = ggml_backend_rpc_add_server(endpoint.c_str())) {
                return ggml_backend_reg_dev_get(server, 0);
            }
        }
        require(false, "the server does not answer");
        return nullptr;
    }
};

// The scheduler's lines about its splits.
static std::string splits;

static void keep_splits(ggml_log_level level, const char *text, void *) {
    if (strstr(text, "## SPLIT")) {
        splits += text;
    } else if (level == GGML_LOG_LEVEL_ERROR) {
        fputs(text, stderr);
    }
}

static void write_logits(llama_model *model) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = 256;
    params.n_threads = params.n_threads_batch = 1;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    const llama_context_ptr context(llama_init_from_model(model, params));
    require(context != nullptr, "cannot make a context");

    // BLAS takes only batches of 32 tokens or more.
    const std::string text = "The river rises in the hills to the east, and flows through three provinces before it "
                             "reaches the sea. Barges have carried grain and timber along it for centuries, and most "
                             "of the towns on its banks began as places to cross it. The largest of them is";
    const llama_vocab *vocab = llama_model_get_vocab(model);
    std::vector<llama_token> tokens(text.size());
    const int count = llama_tokenize(vocab, text.data(), text.size(), tokens.data(), tokens.size(), true, false);
    splits.clear();
    for (int start = 0, end = count - 4; end <= count; start = end++) {
        require(llama_decode(context.get(), llama_batch_get_one(&tokens[start], end - start)) == 0, "cannot decode");
        fwrite(llama_get_logits_ith(context.get(), -1), sizeof(float), llama_vocab_n_tokens(vocab), stdout);
    }
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: driver MODEL cpu|blas|rpc|tensor");
    const std::string setup = argv[2];
    setenv("GGML_SCHED_DEBUG", "1", 1);
    llama_log_set(keep_splits, nullptr);

    llama_model_params params = llama_model_default_params();
    ggml_backend_dev_t devices[3] = {};
    params.devices = devices;
    std::string worker = "CPU";
    if (setup == "blas") {
        ggml_backend_load_all();
        worker = "BLAS";
    } else if (setup != "cpu") {
        const Server first, second;
        devices[0] = first.connect();
        devices[1] = second.connect();
        params.split_mode = setup == "rpc" ? LLAMA_SPLIT_MODE_LAYER : LLAMA_SPLIT_MODE_TENSOR;
        params.n_gpu_layers = setup == "rpc" ? 20 : 999;
        worker = setup == "rpc" ? "RPC0[" + second.endpoint : "Meta";
    }
    const llama_model_ptr model(llama_model_load_from_file(argv[1], params));
    require(model != nullptr, "cannot load the model");
    write_logits(model.get());
    require(splits.find(": " + worker) != std::string::npos, "the backend got no work");
    require(splits.find(": CPU") != std::string::npos, "the CPU got no work");
}
