// What the drivers share. Each is run as `driver COMMAND --option value ...`.
// `--rounds N` repeats any command, and reports what each round leaves behind.
#pragma once

#include "ggml.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/resource.h>
#include <unistd.h>

// Android and macOS have no malloc_trim.
#if defined(__GLIBC__) && !defined(__ANDROID__)
#include <malloc.h>
#define CAN_MEASURE_HEAP
#endif

inline void require(bool condition, const std::string &failure) {
    if (!condition) {
        throw std::runtime_error(failure);
    }
}

class Options {
public:
    Options(char **begin, char **end) {
        for (char **name = begin; name < end; name += 2) {
            require(name + 1 < end, std::string(*name) + " needs a value");
            values[*name] = name[1];
        }
    }

    bool has(const std::string &name) const { return values.count(name) > 0; }

    const std::string &text(const std::string &name) const {
        require(has(name), name + " is missing");
        return values.at(name);
    }

    int number(const std::string &name, int otherwise) const { return has(name) ? std::stoi(text(name)) : otherwise; }
    bool is_on(const std::string &name) const { return has(name) && text(name) == "on"; }
    int threads() const { return number("--threads", 2); }

private:
    std::map<std::string, std::string> values;
};

class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
};

inline std::string read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), "cannot read " + path);
    return {std::istreambuf_iterator<char>(file), {}};
}

// Writes raw floats to the standard output.
inline void write_floats(const float *values, size_t count) {
    require(values && fwrite(values, sizeof(float), count, stdout) == count, "cannot write the results");
}

// Prints one of a benchmark's results.
inline void report(const char *name, double value) { printf("%s %g\n", name, value); }

// A number of /proc/self/status. Sizes are in KiB.
inline double process_status(const std::string &field) {
    const std::string status = read_file("/proc/self/status");
    return std::stod(status.substr(status.find(field) + field.size()));
}

// Reports the most memory that has been resident, and how much of what is resident now has no file behind it.
inline void report_memory() {
#ifdef __APPLE__
    rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0, "cannot measure the memory");
    report("peak_mb", usage.ru_maxrss / 1e6);
#else
    // On Linux, getrusage would also count the program that started this one.
    report("peak_mb", process_status("VmHWM:") * 1024 / 1e6);
    // Phones with a kernel before 4.5 do not tell.
    if (read_file("/proc/self/status").find("RssAnon:") != std::string::npos) {
        report("anonymous_mb", process_status("RssAnon:") * 1024 / 1e6);
    }
#endif
}

inline void report_leftovers() {
#ifdef CAN_MEASURE_HEAP
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    report("heap_kb", (heap.uordblks + heap.hblkhd) / 1024);
    report("resident_kb", process_status("VmRSS:"));
    report("threads", process_status("Threads:"));
#else
    throw std::runtime_error("--rounds needs glibc");
#endif
}

// Reports how many of `count` things `work` does in a second. The calls of getppid mark it for xtask/consumers/counter.
template <typename Work> void report_rate(const char *name, int count, Work work) {
    getppid();
    const Stopwatch stopwatch;
    work();
    const double seconds = stopwatch.seconds();
    getppid();
    report(name, count / seconds);
}

// Shows errors, or with DRIVER_VERBOSE set, everything.
inline void log_errors(ggml_log_level level, const char *text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR || getenv("DRIVER_VERBOSE")) {
        fputs(text, stderr);
    }
}

inline int run_command(int argc, char **argv, const std::map<std::string, void (*)(const Options &)> &commands) {
    try {
        std::string names;
        for (const auto &command : commands) {
            names += " " + command.first;
        }
        require(argc > 1 && commands.count(argv[1]), "the commands are" + names);
        const Options options(argv + 2, argv + argc);
        for (int round = 0; round < options.number("--rounds", 1); round++) {
            commands.at(argv[1])(options);
            if (options.has("--rounds")) {
                report_leftovers();
            }
        }
        return 0;
    } catch (const std::exception &error) {
        fprintf(stderr, "error: %s\n", error.what());
        return 1;
    }
}
