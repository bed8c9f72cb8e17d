#pragma once

#include <android/asset_manager.h>
#include <jni.h>

inline AAssetManager *AAssetManager_fromJava(JNIEnv *, jobject) { return nullptr; }
