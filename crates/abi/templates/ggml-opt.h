// Training: datasets, losses and optimisers.
#pragma once

#include "ggml-backend.h"
#include "ggml.h"

@DECLARATIONS@
