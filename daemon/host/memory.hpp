// Giving back this process's memory, once a burst of work is over.
#pragma once

namespace drover::host {

// Plans, logs and images are large for a moment, and glibc keeps what they freed.
void release_free_heap();

}  // namespace drover::host
