#include "apply/probes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "net/http_client.hpp"

namespace drover::apply {
namespace {

constexpr Duration failing_interval = 250ms;

// Read anew each time: the files appear after the plan has run, and are replaced when certificates rotate.
Result<net::TlsOptions> probe_tls(const plans::Probe& probe) {
  const auto read = [](const std::string& path) { return path.empty() ? std::string() : read_file(path); };
  const auto ca = read(probe.insecure ? "" : probe.ca_cert);
  const auto certificate = read(probe.client_cert);
  const auto key = read(probe.client_key);
  for (const auto* file : {&ca, &certificate, &key}) {
    if (!*file) return fail(*file);
  }
  return net::TlsOptions{*ca, ca->empty(), !probe.insecure, *certificate, Secret(*key)};
}

// Kubernetes' health pages list every check, and mark those that fail with "[-]".
std::string gist_of(std::string_view body) {
  auto lines = text::split_list(body, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("[+]"); });
  return text::shorten(text::one_line(text::join(lines, "; ")), 300);
}

Task<Status> request_probe(const plans::Probe& probe, const net::Url& url) {
  const auto tls = url.secure() ? probe_tls(probe) : net::TlsOptions();
  if (!tls) co_return fail(tls);
  const net::HttpRequest request{.url = url};
  const net::DialOptions dial{.tls = *tls};
  auto stream = co_await net::open_http(request, dial);
  if (!stream) co_return fail(stream);
  if (stream->status() >= 200 && stream->status() < 400) co_return Status();
  const auto gist = gist_of((co_await stream->read_all(64 * limits::kib)).value_or(""));
  co_return fail(fmt::format("{} answered {}{}{}", url.to_string(), stream->status(), gist.empty() ? "" : ": ", gist));
}

}  // namespace

Task<Status> try_probe(const plans::Probe& probe) {
  const auto url = net::parse_url(probe.url);
  if (!url) co_return fail(url);
  if (auto answered = co_await within(probe.timeout, request_probe(probe, *url))) co_return *answered;
  co_return fail(fmt::format("{} gave no answer within {}", url->to_string(), format_duration(probe.timeout)));
}

plans::ProbeStatus count_result(const plans::Probe& probe, plans::ProbeStatus status, bool passed) {
  status.successes = passed ? std::min(status.successes + 1, probe.success_threshold) : 0;
  status.failures = passed ? 0 : std::min(status.failures + 1, probe.failure_threshold);
  if (status.successes == probe.success_threshold) status.healthy = true;
  if (status.failures == probe.failure_threshold) status.healthy = false;
  return status;
}

Task<> watch_probe(plans::Probe probe, ProbePace pace, plans::ProbeStatus status, ProbeHandler on_result) {
  std::optional<std::chrono::steady_clock::time_point> last_failure;
  std::optional<std::chrono::steady_clock::time_point> passing_since;
  for (;;) {
    const auto now = std::chrono::steady_clock::now();
    const auto result = co_await try_probe(probe);
    if (!result) passing_since.reset();
    if (result && !passing_since) passing_since = now;
    const bool counts = result ? status.healthy || now - *passing_since >= pace.steady_for
                               : !last_failure || now - *last_failure >= pace.period;
    if (counts) {
      if (!result) last_failure = now;
      status = count_result(probe, status, result.has_value());
      const auto why_not = result ? "" : result.error().message;
      co_await on_result(status, why_not);
    }
    // Not while it counts as healthy: each start of a program that crashes over and over would clear its failures.
    const bool hurries = !status.healthy && !(result && counts);
    co_await sleep_for(hurries ? std::min(pace.period, failing_interval) : pace.period);
  }
}

}  // namespace drover::apply
