// An app with no assets.
#pragma once

#include <sys/types.h>

struct AAsset;
struct AAssetManager;
enum { AASSET_MODE_STREAMING };

inline AAsset *AAssetManager_open(AAssetManager *, const char *, int) { return nullptr; }
inline int AAsset_read(AAsset *, void *, size_t) { return -1; }
inline off_t AAsset_getLength(AAsset *) { return 0; }
inline off_t AAsset_getRemainingLength64(AAsset *) { return 0; }
inline void AAsset_close(AAsset *) {}
