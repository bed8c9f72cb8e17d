// What rggml has and ggml does not.
#pragma once

#include "ggml.h"

@DECLARATIONS@
