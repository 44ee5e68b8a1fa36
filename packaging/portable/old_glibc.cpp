// What Debian 12's static libraries expect of glibc and 2.28 lacks. Linked into the portable binaries only.
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/random.h>

extern "C" {

// Since 2.32. Zero makes libstdc++'s inline code use atomic operations, which is always right.
char __libc_single_threaded = 0;

// Since 2.36.
void arc4random_buf(void* buffer, size_t size) {
  for (auto* next = static_cast<char*>(buffer); size > 0;) {
    const auto count = getrandom(next, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) abort();
    next += count;
    size -= count;
  }
}
}
