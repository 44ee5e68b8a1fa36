#include "image/endpoints.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "image/rewrite.hpp"

namespace drover::image {
namespace {

enum class Ports { as_written, defaults_too };

// The first key that exists wins, even where its entry is empty.
template <typename Entry>
Entry entry_for(const std::map<std::string, Entry>& entries, const std::string& host, Ports ports) {
  std::vector<std::string> keys{host, std::string(familiar_name(host))};
  if (ports == Ports::defaults_too && host != docker_hub) keys.insert(keys.end(), {host + ":443", host + ":80"});
  keys.emplace_back("*");
  for (const auto& key : keys) {
    if (const auto found = entries.find(key); found != entries.end()) return found->second;
  }
  return {};
}

bool defaults_to_http(const std::string& host) {
  return RE2::FullMatch(host, R"((localhost|127(\.\d+){3}|\[::1\]):\d+)") && !host.ends_with(":443");
}

std::optional<Endpoint> parse_endpoint(std::string_view address) {
  std::string scheme;
  std::string host;
  std::string path;
  // A user and password in the URL are dropped, as the stock agent drops them.
  if (!RE2::FullMatch(std::string(text::trim(address)), R"((?i)(?:(https?)://)?(?:[^/]*@)?([^/?#]+)([^?#]*).*)",
                      &scheme, &host, &path) ||
      host.ends_with(':')) {
    return std::nullopt;
  }
  host = text::lower(host);
  if (scheme.empty()) scheme = defaults_to_http(host) ? "http" : "https";
  path = Path("/" + path + "/").lexically_normal().string();
  while (path.starts_with("//")) path.erase(0, 1);
  path.pop_back();
  auto api = net::parse_url(text::lower(scheme) + "://" + host + (path.empty() ? "/v2" : path));
  if (!api) return std::nullopt;
  return Endpoint{.api = std::move(*api), .host = host};
}

std::string rewritten(const Reference& image, const Registries& registries, Notes& notes) {
  for (const auto& rule : entry_for(registries.mirrors, image.registry, Ports::as_written).rewrites) {
    auto name = replace_matches(image.repository, rule.pattern, rule.replacement);
    if (name == image.repository) continue;
    if (name && is_repository(*name)) return *name;
    const auto fault = name ? fmt::format("gives \"{}\", which is no repository name", text::shorten(*name, 300))
                            : "is no regular expression: " + name.error().message;
    notes.push_back(fmt::format("{}: ignored a rewrite that {}", registries.place(rule.line), text::one_line(fault)));
  }
  return image.repository;
}

}  // namespace

net::Url Endpoint::url_of(std::string_view kind, std::string_view name) const {
  return api.with_path(fmt::format("/{}/{}/{}{}", repository, kind, name, query));
}

std::vector<Endpoint> endpoints_for(const Reference& image, const Registries& registries, Notes& notes) {
  auto addresses = entry_for(registries.mirrors, image.registry, Ports::defaults_too).endpoints;
  addresses.push_back({.text = image.registry});
  const auto on_mirrors = rewritten(image, registries, notes);
  const auto own_name = familiar_name(image.registry);
  std::vector<Endpoint> endpoints;
  for (const auto& address : addresses) {
    auto endpoint = parse_endpoint(address.text);
    if (!endpoint) {
      notes.push_back(registries.place(address.line) + ": ignored an endpoint that is no http or https URL");
      continue;
    }
    const bool is_mirror = familiar_name(endpoint->host) != own_name;
    endpoint->repository = is_mirror ? on_mirrors : image.repository;
    if (is_mirror) endpoint->query = "?ns=" + net::percent_encode(own_name);
    const auto same = [&](const Endpoint& other) { return other.api == endpoint->api && other.host == endpoint->host; };
    if (std::ranges::none_of(endpoints, same)) endpoints.push_back(std::move(*endpoint));
  }
  return endpoints;
}

HostConfig config_for(const std::string& host, const Registries& registries) {
  return entry_for(registries.configs, host, Ports::as_written);
}

net::TlsOptions tls_options(const HostConfig& config, const Registries& registries, Notes& notes) {
  const auto note = [&](const std::string& what) {
    const auto line = registries.place(config.tls_line) + ": ignored " + what;
    if (std::ranges::count(notes, line) == 0) notes.push_back(line);
  };
  const auto pem_in = [&](const Path& file, const std::string& key) {
    if (file.empty()) return std::string();
    const auto content = read_file(file);
    if (content && text::contains(*content, "-----BEGIN ")) return *content;
    note(key + ": " + (content ? file.string() + " is not in PEM format" : content.error().message));
    return std::string();
  };
  net::TlsOptions options{.ca_pem = pem_in(config.ca_file, "ca_file"), .verify = !config.insecure_skip_verify};
  const auto certificate = pem_in(config.cert_file, "cert_file");
  const auto key = pem_in(config.key_file, "key_file");
  if (certificate.empty() != key.empty()) {
    note("the client certificate, which needs both cert_file and key_file");
  } else {
    options.client_certificate_pem = certificate;
    options.client_key_pem = Secret(key);
  }
  return options;
}

}  // namespace drover::image
