// Results as the stock agent's Go code spells them, in the plan Secret and in *.pos files. What cannot be decoded
// counts as absent: these values are only ever a record of the past.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "plans/format/status.hpp"

namespace drover::rancher {

using Outputs = plans::SavedOutputs;
using PeriodicStatuses = std::map<std::string, plans::PeriodicStatus>;
using ProbeStatuses = std::map<std::string, plans::ProbeStatus>;

// Go's time.UnixDate, always in UTC: "Mon Jan  5 10:03:11 UTC 2026".
std::string format_unix_date(TimePoint time);
// The zone may be numeric or one of this host's own abbreviations. Any other counts as UTC, as it does in Go.
std::optional<TimePoint> parse_unix_date(std::string_view value);

// Encoding gives up once it has passed `most` bytes, so a longer result is good only for showing that it does not fit.
// Decoding gives nothing for more than `most` bytes of JSON.
inline constexpr std::size_t any_size = std::numeric_limits<std::size_t>::max();

// gzip of {name: base64}
std::string encode_outputs(const Outputs& outputs, std::size_t most = any_size);
std::optional<Outputs> decode_outputs(std::string_view bytes, std::size_t most = limits::message_bytes);

// gzip of {name: {name, stdout, stderr, exitCode, lastSuccessfulRunTime, failures, lastFailedRunTime}}
std::string encode_periodic(const PeriodicStatuses& periodic, std::size_t most = any_size);
std::optional<PeriodicStatuses> decode_periodic(std::string_view bytes, std::size_t most = limits::message_bytes);

// {name: {healthy, successCount, failureCount}}
json::Object probes_to_json(const ProbeStatuses& probes);
ProbeStatuses probes_from_json(const json::Object& object);
std::optional<ProbeStatuses> decode_probes(std::string_view bytes);

}  // namespace drover::rancher
