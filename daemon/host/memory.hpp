// Giving back this process's memory, once a burst of work is over.
#pragma once

namespace drover::host {

// Plans, logs and images are large for a moment, and glibc keeps what they freed.
void release_free_heap();

// Starting and installing touch nearly all of the program, and idling little of it. The pages stay in the kernel's
// cache, where they are the first to go when pods need the room, and are mapped again when they are next used.
void release_program_pages();

}  // namespace drover::host
