#include "host/memory.hpp"

#include <malloc.h>

namespace drover::host {

void release_free_heap() {
  malloc_trim(0);
}

}  // namespace drover::host
