// Each of these is user.cpp, compiled for one release.
namespace first {
void set_up();
void work();
} // namespace first

namespace second {
void set_up();
void work();
} // namespace second

// If the libraries shared any state, the second would take the first's callbacks.
int main() {
    first::set_up();
    second::set_up();
    first::work();
    second::work();
    first::work();
}
