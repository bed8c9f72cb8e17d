int answer(const char *model_path);

int main(int argc, char **argv) { return argc == 2 ? answer(argv[1]) : 2; }
