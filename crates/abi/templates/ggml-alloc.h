// Places tensors in backend buffers, one by one or a graph at a time.
#pragma once

#include "ggml.h"

@DECLARATIONS@
