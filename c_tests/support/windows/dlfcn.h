// Finds an export of the library under test, whose file the build names in LIBRARY_FILE.
#pragma once

#define RTLD_DEFAULT GetModuleHandleA(LIBRARY_FILE)
#define dlsym(module, name) ((void *)GetProcAddress(module, name))
