#include "rancher/go_encoding.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <new>
#include <ranges>

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace drover::rancher {
namespace {

constexpr std::array<std::string_view, 7> weekday_names{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
constexpr std::array<std::string_view, 12> month_names{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                       "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
constexpr int gzip_window_bits = MAX_WBITS + 16;
constexpr int gzip_memory_level = 8;

std::string gzip_object(const json::Object& object, const plans::OutputPlaces& places, std::size_t most) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, gzip_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string packed;
  std::array<char, 16 * limits::kib> piece{};
  const auto pack = [&](std::string_view text, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(text.data());
    stream.avail_in = static_cast<uInt>(text.size());
    for (bool more = true; more && packed.size() <= most; more = stream.avail_out == 0) {
      stream.next_out = reinterpret_cast<Bytef*>(piece.data());
      stream.avail_out = static_cast<uInt>(piece.size());
      deflate(&stream, flush);
      packed.append(piece.data(), piece.size() - stream.avail_out);
    }
  };
  pack("{", Z_NO_FLUSH);
  plans::dump_members(object, places, [&](std::string_view text) { pack(text, Z_NO_FLUSH); });
  pack("}", Z_FINISH);
  deflateEnd(&stream);
  return packed;
}

// gzip ends with the size of its content, lowest byte first.
std::size_t stated_size(std::string_view packed) {
  std::size_t size = 0;
  for (const char byte : packed | std::views::reverse | std::views::take(4)) {
    size = size << 8U | static_cast<unsigned char>(byte);
  }
  return size;
}

std::optional<json::Object> gunzip_object(std::string_view bytes, std::size_t most) {
  z_stream stream{};
  if (inflateInit2(&stream, gzip_window_bits) != Z_OK) return std::nullopt;
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string plain;
  std::array<char, 16 * limits::kib> piece{};
  plain.reserve(std::min(stated_size(bytes), most) + piece.size());
  int result = Z_OK;
  while (result == Z_OK && plain.size() <= most) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = static_cast<uInt>(piece.size());
    result = inflate(&stream, Z_NO_FLUSH);
    plain.append(piece.data(), piece.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  if (result != Z_STREAM_END || plain.size() > most) return std::nullopt;
  auto object = json::parse_object(plain);
  return object ? std::optional(std::move(*object)) : std::nullopt;
}

// `clock` is the time that the zone's clocks showed, read as if it were UTC.
std::chrono::seconds zone_offset(const std::string& zone, TimePoint clock) {
  if (zone.starts_with('+') || zone.starts_with('-')) {
    const auto digits = text::parse_integer(zone.substr(1)).value_or(0);
    const auto minutes = zone.size() > 3 ? (digits / 100 * 60) + (digits % 100) : digits * 60;
    return std::chrono::minutes(zone.front() == '-' ? -minutes : minutes);
  }
  const auto seconds = std::chrono::floor<std::chrono::seconds>(clock).time_since_epoch().count();
  // A day to each side finds both abbreviations around a change to or from summer time.
  for (const std::time_t near : {seconds, seconds - 86'400, seconds + 86'400}) {
    std::tm local{};
    if (localtime_r(&near, &local) != nullptr && zone == local.tm_zone) return std::chrono::seconds(local.tm_gmtoff);
  }
  return 0s;
}

std::string unix_date_or_empty(const std::optional<TimePoint>& time) {
  return time ? format_unix_date(*time) : "";
}

plans::SavedOutput go_bytes_at(const json::Object& object, std::string_view key) {
  const auto* value = object.if_contains(key);
  plans::SavedOutput bytes;
  if (value != nullptr) std::ignore = plans::from_json(*value, bytes);
  return bytes;
}

int go_int_at(const json::Object& object, std::string_view key) {
  return static_cast<int>(json::integer_at(object, key));
}

}  // namespace

std::string format_unix_date(TimePoint time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{} {} {:2} {:02}:{:02}:{:02} UTC {}", weekday_names.at(std::chrono::weekday(day).c_encoding()),
                     month_names.at(static_cast<unsigned>(date.month()) - 1), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     static_cast<int>(date.year()));
}

std::optional<TimePoint> parse_unix_date(std::string_view value) {
  const auto words = text::split_list(value, ' ');
  if (words.size() != 6) return std::nullopt;
  const auto* month = std::ranges::find(month_names, words[1]);
  if (month == month_names.end()) return std::nullopt;
  const auto clock =
      parse_time(fmt::format("{}-{:02}-{:0>2}T{}Z", words[5], month - month_names.begin() + 1, words[2], words[3]));
  if (!clock) return std::nullopt;
  return *clock - zone_offset(words[4], *clock);
}

std::string encode_outputs(const Outputs& outputs, std::size_t most) {
  json::Object object;
  for (const auto& entry : outputs) object[entry.first] = nullptr;
  plans::OutputPlaces places;
  for (const auto& [name, output] : outputs) places[&object.at(name)] = output;
  return gzip_object(object, places, most);
}

std::optional<Outputs> decode_outputs(std::string_view bytes, std::size_t most) {
  const auto object = gunzip_object(bytes, most);
  if (!object) return std::nullopt;
  Outputs outputs;
  for (const auto& entry : *object) outputs[entry.key()] = go_bytes_at(*object, entry.key());
  return outputs;
}

std::string encode_periodic(const PeriodicStatuses& periodic, std::size_t most) {
  json::Object object;
  for (const auto& [name, run] : periodic) {
    object[name] = {{"name", name},
                    {"stdout", nullptr},
                    {"stderr", nullptr},
                    {"exitCode", run.exit_code},
                    {"lastSuccessfulRunTime", unix_date_or_empty(run.last_success)},
                    {"failures", run.failures},
                    {"lastFailedRunTime", unix_date_or_empty(run.last_failure)}};
  }
  plans::OutputPlaces places;
  for (const auto& [name, run] : periodic) {
    places[&object.at(name).at("stdout")] = run.standard_output;
    places[&object.at(name).at("stderr")] = run.standard_error;
  }
  return gzip_object(object, places, most);
}

std::optional<PeriodicStatuses> decode_periodic(std::string_view bytes, std::size_t most) {
  const auto object = gunzip_object(bytes, most);
  if (!object) return std::nullopt;
  PeriodicStatuses periodic;
  for (const auto& entry : *object) {
    const auto& run = json::object_at(*object, entry.key());
    periodic[entry.key()] = {.standard_output = go_bytes_at(run, "stdout"),
                             .standard_error = go_bytes_at(run, "stderr"),
                             .exit_code = go_int_at(run, "exitCode"),
                             .failures = go_int_at(run, "failures"),
                             .last_success = parse_unix_date(json::string_at(run, "lastSuccessfulRunTime")),
                             .last_failure = parse_unix_date(json::string_at(run, "lastFailedRunTime"))};
  }
  return periodic;
}

json::Object probes_to_json(const ProbeStatuses& probes) {
  json::Object object;
  for (const auto& [name, probe] : probes) {
    object[name] = {{"healthy", probe.healthy}, {"successCount", probe.successes}, {"failureCount", probe.failures}};
  }
  return object;
}

ProbeStatuses probes_from_json(const json::Object& object) {
  ProbeStatuses probes;
  for (const auto& entry : object) {
    const auto& probe = json::object_at(object, entry.key());
    probes[entry.key()] = {json::bool_at(probe, "healthy"), go_int_at(probe, "successCount"),
                           go_int_at(probe, "failureCount")};
  }
  return probes;
}

std::optional<ProbeStatuses> decode_probes(std::string_view bytes) {
  const auto object = json::parse_object(bytes);
  return object ? std::optional(probes_from_json(*object)) : std::nullopt;
}

}  // namespace drover::rancher
