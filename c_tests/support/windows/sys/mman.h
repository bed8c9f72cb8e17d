// Anonymous mappings, as far as test_device.h needs them.
#pragma once

#define PROT_NONE PAGE_NOACCESS
#define PROT_READ PAGE_READWRITE
#define PROT_WRITE PAGE_READWRITE
#define MAP_FAILED NULL

#define mmap(place, size, access, kind, file, offset) VirtualAlloc(place, size, MEM_RESERVE | MEM_COMMIT, access)
#define mprotect(start, size, access) (!VirtualProtect(start, size, access, &(DWORD){0}))
#define munmap(start, size) (!VirtualFree(start, 0, MEM_RELEASE))
