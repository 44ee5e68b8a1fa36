// Loaded with LD_PRELOAD into a program under test. It notes each step that leaves a trace outside the process, and
// sends the process SIGKILL at a chosen one. tripwire.py explains the variables.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { path_bytes = 1024, content_bytes = 8192, noted_bytes = 600 };

// Held through each step, so that the notes have the order of the steps, and no thread slips one in before the kill.
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int notes = -1;
static regex_t wanted;
static int matches_left;
static const char* moment = "";
static int reached;

__attribute__((constructor)) static void set_up(void) {
  // The wrappers that start the program pass this on, and its children run as usual.
  if (strncmp(program_invocation_short_name, "drover", 6) != 0) return;
  unsetenv("LD_PRELOAD");
  notes = open(getenv("TRIPWIRE_NOTES"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (notes < 0) abort();
  if (getenv("TRIPWIRE_STEP") == NULL) return;
  if (regcomp(&wanted, getenv("TRIPWIRE_STEP"), REG_EXTENDED | REG_NOSUB) != 0) abort();
  matches_left = atoi(getenv("TRIPWIRE_NTH"));
  moment = strdup(getenv("TRIPWIRE_MOMENT"));
}

static void note(const char* prefix, const char* step) {
  char line[noted_bytes];
  int size = snprintf(line, sizeof line, "%s%.*s\n", prefix, noted_bytes - 20, step);
  syscall(SYS_write, notes, line, size);
}

static void die(const char* prefix, const char* step) {
  note(prefix, step);
  // Frozen, it keeps the lock, so every other thread stops at its next step.
  if (getenv("TRIPWIRE_FREEZE") == NULL) kill(getpid(), SIGKILL);
  for (;;) pause();
}

struct step {
  char text[path_bytes + content_bytes + 16];
  int last;
};

static void begin(struct step* step, const char* verb, const char* path, const void* content, size_t size) {
  int at = snprintf(step->text, path_bytes, "%s %.1000s%s", verb, path, *path && size ? " " : "");
  for (size_t index = 0; index < size && index < content_bytes; ++index) {
    char byte = ((const char*)content)[index];
    step->text[at++] = byte >= ' ' && byte <= '~' ? byte : '~';
  }
  step->text[at] = 0;
  pthread_mutex_lock(&turn);
  int is_it = matches_left > 0 && regexec(&wanted, step->text, 0, NULL, 0) == 0 && --matches_left == 0;
  if (is_it && strcmp(moment, "before") == 0) die("KILLED before ", step->text);
  step->last = (is_it && strcmp(moment, "after") == 0) || (reached && strcmp(moment, verb) == 0);
  reached |= is_it;
}

static long end(struct step* step, long result) {
  int error_number = errno;
  if (result >= 0) note("", step->text);
  if (step->last) die("KILLED after ", step->text);
  pthread_mutex_unlock(&turn);
  errno = error_number;
  return result;
}

// False for what is no file or folder, such as a pipe.
static int begin_on(struct step* step, const char* verb, int descriptor, const void* content, size_t size) {
  char link[32], path[path_bytes] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (descriptor <= STDERR_FILENO || readlink(link, path, sizeof path - 1) <= 0 || path[0] != '/') return 0;
  begin(step, verb, path, content, size);
  return 1;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#define ON_DESCRIPTOR(verb, content, size, call)                        \
  struct step step;                                                     \
  if (!begin_on(&step, verb, descriptor, content, size)) return (call); \
  return end(&step, call)

#define ON_PATH(verb, path, content, size, call) \
  struct step step;                              \
  begin(&step, verb, path, content, size);       \
  return end(&step, call)

ssize_t write(int descriptor, const void* bytes, size_t size) {
  ON_DESCRIPTOR("write", bytes, size, syscall(SYS_write, descriptor, bytes, size));
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off64_t at) {
  ON_DESCRIPTOR("write", bytes, size, REAL(pwrite64)(descriptor, bytes, size, at));
}

int fsync(int descriptor) {
  ON_DESCRIPTOR("sync", NULL, 0, REAL(fsync)(descriptor));
}

int fdatasync(int descriptor) {
  ON_DESCRIPTOR("sync", NULL, 0, REAL(fdatasync)(descriptor));
}

int syncfs(int descriptor) {
  ON_DESCRIPTOR("flush", NULL, 0, REAL(syncfs)(descriptor));
}

int rename(const char* from, const char* to) {
  ON_PATH("rename", to, from, strlen(from), REAL(rename)(from, to));
}

int remove(const char* path) {
  ON_PATH("remove", path, NULL, 0, REAL(remove)(path));
}

int connect(int descriptor, __CONST_SOCKADDR_ARG to, socklen_t size) {
  const struct sockaddr* address = to.__sockaddr__;
  const char* path = ((const struct sockaddr_un*)address)->sun_path;
  if (address->sa_family != AF_UNIX) return syscall(SYS_connect, descriptor, address, size);
  ON_PATH("ask", path, NULL, 0, syscall(SYS_connect, descriptor, address, size));
}

int SSL_write(void* connection, const void* bytes, int size) {
  // A WebSocket client masks its text frames with four bytes that end the frame's header.
  const unsigned char* frame = bytes;
  int masked = size > 14 && frame[0] == 0x81 && frame[1] >= 0x80;
  int header = !masked ? 0 : frame[1] == 0xff ? 14 : frame[1] == 0xfe ? 8 : 6;
  char clear[content_bytes];
  int count = 0;
  for (; count < size - header && count < content_bytes; ++count) {
    clear[count] = frame[header + count] ^ (masked ? frame[header - 4 + count % 4] : 0);
  }
  ON_PATH("send", "", clear, count, REAL(SSL_write)(connection, bytes, size));
}

int SSL_read_ex(void* connection, void* bytes, size_t size, size_t* count) {
  int read = REAL(SSL_read_ex)(connection, bytes, size, count);
  if (read != 1 || *count < 12 || memcmp(bytes, "HTTP/", 5) != 0) return read;
  ON_PATH("answer", "", bytes, 12, read);
}
