#include "agent/plans/probes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "agent/plans/beat.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "net/http_client.hpp"

namespace drover::apply {
namespace {

constexpr Duration failing_interval = 250ms;
constexpr std::size_t body_bytes = 64 * limits::kib;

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

Task<Status> judge_answer(net::HttpStream& answer, const net::Url& url) {
  const bool passes = answer.status() >= 200 && answer.status() < 400;
  // A success does not wait for a body that may never end. A short one is read, which lets the connection serve again.
  if (passes && answer.content_length().value_or(body_bytes) >= body_bytes) co_return Status();
  const auto body = co_await answer.read_all(body_bytes);
  if (passes) co_return Status();
  const auto gist = gist_of(body.value_or(""));
  co_return fail(fmt::format("{} answered {}{}{}", url.to_string(), answer.status(), gist.empty() ? "" : ": ", gist));
}

Task<Status> request_probe(const plans::Probe& probe, const net::Url& url, net::HttpPoller& poller) {
  const net::HttpRequest request{.url = url};
  if (!url.secure()) {
    auto answer = co_await net::open_http(request, {});
    if (!answer) co_return fail(answer);
    co_return co_await judge_answer(*answer, url);
  }
  auto tls = probe_tls(probe);
  if (!tls) co_return fail(tls);
  const net::DialOptions dial{.tls = std::move(*tls)};
  const auto answer = co_await poller.open(request, dial);
  if (!answer) co_return fail(answer);
  co_return co_await judge_answer(**answer, url);
}

Task<Status> try_probe(const plans::Probe& probe, net::HttpPoller& poller) {
  const auto url = net::parse_url(probe.url);
  if (!url) co_return fail(url);
  if (auto answered = co_await within(probe.timeout, request_probe(probe, *url, poller))) co_return *answered;
  co_return fail(fmt::format("{} gave no answer within {}", url->to_string(), format_duration(probe.timeout)));
}

}  // namespace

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
  net::HttpPoller poller;
  for (;;) {
    const auto now = std::chrono::steady_clock::now();
    const auto result = co_await try_probe(probe, poller);
    if (!result) passing_since.reset();
    if (result && !passing_since) passing_since = now;
    bool counts = result ? status.healthy || now - *passing_since >= pace.steady_for
                         : !last_failure || now - *last_failure >= pace.period;
    if (result && !counts && pace.proven_steady) {
      counts = (co_await within(failing_interval, pace.proven_steady())).value_or(false);
    }
    if (counts) {
      if (!result) last_failure = now;
      status = count_result(probe, status, result.has_value());
      const auto why_not = result ? "" : result.error().message;
      co_await on_result(status, why_not);
    }
    // Not while it counts as healthy: each start of a program that crashes over and over would clear its failures.
    const bool hurries = !status.healthy && !(result && counts);
    const auto pause = hurries ? std::min(pace.period, failing_interval) : pace.period;
    co_await sleep_for(status.healthy && result ? until_next_beat(pace.period) : pause);
  }
}

}  // namespace drover::apply
