// Which proxy serves a URL. The lines are the URL, NO_PROXY, the proxy, and a Location to resolve against the URL.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fuzz.hpp"
#include "net/dial.hpp"

namespace drover::fuzz {
namespace {

bool goes_direct(const net::Url& url, const std::string& list) {
  const Secret proxy("http://proxy.test:3128");
  return !sure(net::ProxySettings{proxy, proxy, list}.proxy_for(url)).has_value();
}

void check_exemptions(const net::Url& url, const std::string& list) {
  const bool direct = goes_direct(url, list);
  const auto entries = text::split(list, ',');
  EXPECT(direct == std::ranges::any_of(entries, [&](const auto& entry) { return goes_direct(url, entry); }));
  EXPECT(direct == goes_direct(url, " " + text::upper(text::join(entries, " , "))));
  EXPECT(goes_direct(url, list + ",*"));
  if (url.host.find_first_not_of('.') != std::string::npos) EXPECT(goes_direct(url, list + "," + url.authority()));

  // An entry for another port, or for a name that only ends alike, changes nothing.
  auto other = url;
  other.port = url.port == 8080 ? 8081 : 8080;
  EXPECT(goes_direct(url, other.authority()) == goes_direct(url, ""));
  const auto name = "a" + url.host + ".test";
  EXPECT(!goes_direct({.scheme = "https", .host = "x" + name, .port = 443}, name));
}

void check_proxy(const std::string& written) {
  const net::Url url{.scheme = "https", .host = "hub.test", .port = 443};
  const auto proxy = net::ProxySettings{.https = Secret(written)}.proxy_for(url);
  if (succeeded(proxy)) {
    EXPECT(proxy->has_value() != written.empty());
    if (*proxy) EXPECT_SAME(sure(net::parse_url((*proxy)->origin())).host, (*proxy)->host);
  }
  const auto guarded = net::ProxySettings{.https = Secret("http://user:pass-w0rd@" + written)}.proxy_for(url);
  if (!text::contains(text::lower(written), "pass-w0rd")) {
    EXPECT(!text::contains(guarded ? (*guarded)->to_string() : guarded.error().message, "pass-w0rd"));
  }
}

void check_location(net::Url url, const std::string& location) {
  url.user = "user";
  url.password = Secret("pass-w0rd");
  const auto next = url.resolve(location);
  if (!succeeded(next) || text::contains(location, "@")) return;
  EXPECT((next->password == url.password) == (next->origin() == url.origin()));
}

}  // namespace

void no_proxy(std::string_view input) {
  const auto url = net::parse_url(take_line(input));
  const auto list = take_line(input);
  check_proxy(take_line(input));
  if (!succeeded(url)) return;
  EXPECT_SAME(sure(net::parse_url(url->to_string())).to_string(), url->to_string());
  EXPECT(std::ranges::all_of(url->to_string(), [](char letter) { return letter > ' ' && letter <= '~'; }));
  check_exemptions(*url, list);
  check_location(*url, take_line(input));
}

}  // namespace drover::fuzz
