// An image from the first endpoint that can deliver all of it.
#pragma once

#include "image/layer_stack.hpp"
#include "image/transport.hpp"

namespace drover::image {

// Gives the image's address at that endpoint. An error lists every endpoint with its own answer.
Task<Result<std::string>> pull_image(const Reference& image, const PullSettings& settings, const Path& cache_directory,
                                     LayerStack& stack, Notes& notes);

// One error from each endpoint's, in the order tried. Its code is that of the answer that most likely needs fixing.
Error sum_up(const std::vector<Error>& answers);

}  // namespace drover::image
