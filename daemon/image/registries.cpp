#include "image/registries.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "image/errors.hpp"

namespace drover::image {
namespace {

// Reads on after a fault and keeps the first, so that each section reads as a list of its keys. Rancher writes null
// and "" for what is unset.
class RegistriesReader {
 public:
  explicit RegistriesReader(const Path& file) : read_{.file = file} {}

  Result<Registries> read(const yaml::Node& top) {
    expect(top, yaml::Kind::map, "the file must be a map, with the keys mirrors and configs");
    note_unknown_keys(top, {"mirrors", "configs", "auths"});
    for (const auto& entry : section(top, "mirrors").children) read_.mirrors[text::lower(entry.key)] = mirror(entry);
    for (const auto& entry : section(top, "configs").children) read_.configs[text::lower(entry.key)] = config(entry);
    if (!fault_.empty()) return failure(code::registries_invalid, fault_);
    return std::move(read_);
  }

 private:
  Mirror mirror(const yaml::Node& entry) {
    expect(entry, yaml::Kind::map, "a mirror must be a map, with the keys endpoint and rewrite");
    note_unknown_keys(entry, {"endpoint", "rewrite"});
    expect(entry["endpoint"], yaml::Kind::list, "endpoint must be a list of URLs");
    Mirror found;
    for (const auto& item : entry["endpoint"].children) {
      if (auto address = scalar(item, "an endpoint"); !address.empty()) found.endpoints.push_back({address, item.line});
    }
    for (const auto& rule : section(entry, "rewrite").children) {
      found.rewrites.push_back({rule.key, scalar(rule, "a rewrite's replacement"), rule.line});
    }
    return found;
  }

  HostConfig config(const yaml::Node& entry) {
    expect(entry, yaml::Kind::map, "an entry of configs must be a map, with the keys auth and tls");
    note_unknown_keys(entry, {"auth", "tls"});
    const auto& auth = section(entry, "auth");
    const auto& tls = section(entry, "tls");
    note_unknown_keys(auth, {"username", "password", "auth", "identity_token", "identitytoken"});
    note_unknown_keys(tls, {"ca_file", "cert_file", "key_file", "insecure_skip_verify"});
    if (field(auth, "username").empty() != field(auth, "password").empty()) {
      read_.notes.push_back(read_.place(auth.line) + ": ignored half a login; it takes both username and password");
    }
    // Where the stock types are written as JSON, the key has no underscore.
    auto identity_token = field(auth, "identity_token");
    if (identity_token.empty()) identity_token = field(auth, "identitytoken");
    return {.credentials = {.basic =
                                basic_credential(field(auth, "username"), field(auth, "password"), field(auth, "auth")),
                            .identity_token = Secret(identity_token),
                            .origin = read_.place(auth.line)},
            .ca_file = field(tls, "ca_file"),
            .cert_file = field(tls, "cert_file"),
            .key_file = field(tls, "key_file"),
            .insecure_skip_verify = flag(tls, "insecure_skip_verify"),
            .tls_line = tls.line};
  }

  const yaml::Node& section(const yaml::Node& parent, std::string_view key) {
    expect(parent[key], yaml::Kind::map, fmt::format("{} must be a map", key));
    return parent[key];
  }

  std::string scalar(const yaml::Node& node, std::string_view what) {
    expect(node, yaml::Kind::scalar, fmt::format("{} must be text; put it in quotes", what));
    return node.is_scalar() ? node.text : "";
  }

  std::string field(const yaml::Node& parent, std::string_view key) { return scalar(parent[key], key); }

  bool flag(const yaml::Node& parent, std::string_view key) {
    const auto& node = parent[key];
    if (!node.as_bool()) expect(node, yaml::Kind::null, fmt::format("{} must be true or false", key));
    return node.as_bool().value_or(false);
  }

  void expect(const yaml::Node& node, yaml::Kind kind, std::string_view rule) {
    const bool unset = node.is_null() || (node.is_scalar() && node.text.empty());
    if (!unset && node.kind != kind && fault_.empty()) fault_ = fmt::format("{}: {}", read_.place(node.line), rule);
  }

  // The key is not quoted: in "{password:secret}" it holds the value.
  void note_unknown_keys(const yaml::Node& map, const std::vector<std::string>& known) {
    const auto unknown = [&](const yaml::Node& child) { return std::ranges::count(known, child.key) == 0; };
    if (const auto first = std::ranges::find_if(map.children, unknown); first != map.children.end()) {
      read_.notes.push_back(
          fmt::format("{}: ignored a key that is none of {}", read_.place(first->line), text::join(known, ", ")));
    }
  }

  Registries read_;
  std::string fault_;
};

}  // namespace

std::string Registries::place(int line) const {
  return fmt::format("{}: line {}", file.string(), line);
}

Result<Registries> parse_registries(std::string_view content, const Path& file) {
  const auto top = yaml::parse(content, yaml::RepeatedKeys::last_wins);
  if (!top) return failure(code::registries_invalid, file.string() + ": " + top.error().message);
  return RegistriesReader(file).read(*top);
}

Result<Registries> load_registries(const std::vector<Path>& files) {
  for (const auto& file : files) {
    const auto content = read_file_if_present(file);
    if (!content) return failure(code::registries_invalid, content.error().message);
    if (*content) return parse_registries(**content, file);
  }
  return Registries();
}

}  // namespace drover::image
