#include "any_file.h"

void check_file(const unsigned char *bytes, size_t size) {
    check_any_file((struct bytes){(unsigned char *)bytes, size});
}
