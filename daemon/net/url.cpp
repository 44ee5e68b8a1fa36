#include "net/url.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url.hpp>
#include <fmt/format.h>

#include "base/text.hpp"

namespace drover::net {
namespace {

namespace urls = boost::urls;

std::uint16_t usual_port(const Url& url) {
  return url.secure() ? 443 : 80;
}

Failure malformed_url(std::string_view text, std::string_view fault) {
  // What stands before an "@" may be a password, even in a URL that does not parse.
  const auto at = text.rfind('@');
  const auto shown = at == std::string_view::npos ? std::string(text) : fmt::format("…{}", text.substr(at));
  return bad_input(fmt::format("the URL '{}' {}", text::shorten(text::one_line(shown), 200), fault),
                   "Write it like https://host:port, with an IPv6 address in brackets.");
}

}  // namespace

bool Url::secure() const {
  return scheme == "https" || scheme == "wss";
}

std::string Url::authority() const {
  const auto name = text::contains(host, ":") ? "[" + host + "]" : host;
  return port == usual_port(*this) ? name : fmt::format("{}:{}", name, port);
}

std::string Url::origin() const {
  return scheme + "://" + authority();
}

std::string Url::to_string() const {
  return target == "/" ? origin() : origin() + target;
}

Url Url::with_path(std::string_view path) const {
  Url longer = *this;
  longer.target = target.substr(0, target.find('?'));
  while (longer.target.ends_with('/')) longer.target.pop_back();
  longer.target += path;
  if (longer.target.empty()) longer.target = "/";
  return longer;
}

Result<Url> Url::resolve(std::string_view reference) const {
  const auto own = origin() + target;
  const auto base = urls::parse_uri(own);
  const auto relative = urls::parse_uri_reference(reference);
  urls::url whole;
  if (!base || !relative || !urls::resolve(*base, *relative, whole)) return malformed_url(reference, "is malformed");
  auto resolved = parse_url(whole.buffer());
  if (resolved && resolved->user.empty() && resolved->origin() == origin()) {
    resolved->user = user;
    resolved->password = password;
  }
  return resolved;
}

Result<Url> parse_url(std::string_view text) {
  text = text::trim(text);
  if (!text::contains(text, "://")) return malformed_url(text, "does not start with https:// or http://");
  const auto parts = urls::parse_uri(text);
  // Boost 1.81 takes the letters of "host:8a" for the start of the path.
  if (!parts || !(parts->encoded_path().empty() || parts->is_path_absolute()))
    return malformed_url(text, "is malformed");

  Url url{.scheme = text::lower(parts->scheme()), .host = text::lower(parts->encoded_host_address())};
  if (!url.secure() && url.scheme != "http" && url.scheme != "ws") {
    return malformed_url(text, "does not start with https:// or http://");
  }
  if (url.host.empty()) return malformed_url(text, "names no host");
  if (url.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") != std::string::npos) {
    return malformed_url(text, "has a character that no host name has");
  }
  const auto port = parts->port().empty() ? usual_port(url) : text::parse_integer(parts->port()).value_or(0);
  if (port < 1 || port > 65535) return malformed_url(text, "has a port outside 1 to 65535");
  url.port = static_cast<std::uint16_t>(port);
  if (!parts->encoded_path().empty()) url.target = std::string_view(parts->encoded_path());
  if (parts->has_query()) url.target.append("?").append(std::string_view(parts->encoded_query()));
  url.user = percent_decode(parts->encoded_user());
  url.password = Secret(percent_decode(parts->encoded_password()));
  return url;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    if (urls::unreserved_chars(letter)) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto digits = text.substr(at + 1, 2);
    if (text[at] == '%' && digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == digits.npos) {
      decoded += static_cast<char>(text::parse_integer(digits, 16).value_or(0));
      at += 2;
    } else {
      decoded += text[at];
    }
  }
  return decoded;
}

}  // namespace drover::net
