#include "hub/log.hpp"

#include <cstdlib>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "model/finding.hpp"

namespace drover::hub {
namespace {

void log_line(int priority, std::string_view line) {
  const auto prefix = logs_to_journal() ? fmt::format("<{}>", priority) : format_time_ms(wall_time()) + " ";
  std::ignore = write_all(STDERR_FILENO, prefix + text::one_line(line) + "\n", "standard error");
}

}  // namespace

bool logs_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  const auto is_stream = [&](int descriptor) {
    struct stat file{};
    return fstat(descriptor, &file) == 0 && fmt::format("{}:{}", file.st_dev, file.st_ino) == stream;
  };
  return stream != nullptr && (is_stream(STDOUT_FILENO) || is_stream(STDERR_FILENO));
}

void log_info(std::string_view line) {
  log_line(LOG_INFO, line);
}

void log_warning(std::string_view line) {
  log_line(LOG_WARNING, line);
}

void log_error(const Error& error, std::string_view consequence) {
  log_line(LOG_ERR, fmt::format("{}: {}. {}", consequence, error.message, model::remedy_for(error)));
}

}  // namespace drover::hub
