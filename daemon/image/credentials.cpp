#include "image/credentials.hpp"

#include <algorithm>
#include <cstdlib>
#include <unistd.h>

#include "base/crypto.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "image/errors.hpp"

namespace drover::image {
namespace {

// Keys are "host", "host/repository", or URLs such as "https://index.docker.io/v1/".
std::string login_scope(std::string_view key) {
  if (const auto scheme = key.find("://"); scheme != std::string_view::npos) {
    key.remove_prefix(scheme + 3);
    key = key.substr(0, key.find('/'));
  }
  return text::lower(familiar_name(key));
}

Credentials login_for(const json::Object& config, const Reference& image, const Path& file) {
  const std::string registry(familiar_name(image.registry));
  for (const auto& scope : {registry + "/" + image.repository, registry}) {
    for (const auto& entry : json::object_at(config, "auths")) {
      if (login_scope(entry.key()) != scope || !entry.value().is_object()) continue;
      const auto field = [&](std::string_view key) { return json::string_at(entry.value().get_object(), key); };
      Credentials found{.basic = basic_credential(field("username"), field("password"), field("auth")),
                        .identity_token = Secret(field("identitytoken")),
                        .registry_token = Secret(field("registrytoken")),
                        .origin = file.string()};
      if (!found.empty()) return found;
    }
  }
  if (json::string_at(config, "credsStore").empty() && json::object_at(config, "credHelpers").empty()) return {};
  return {.origin = file.string() + " names a credential helper, which drover does not run"};
}

}  // namespace

Secret basic_credential(const std::string& user, const std::string& password, const std::string& encoded) {
  if (!user.empty() && !password.empty()) return Secret(to_base64(user + ":" + password));
  // base64(1) wraps long lines.
  return Secret(text::replace_all(text::one_line(encoded), " ", ""));
}

std::vector<Path> docker_config_files() {
  std::vector<Path> files;
  const auto add = [&](const char* variable, std::string_view suffix) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') return false;
    files.emplace_back(value + std::string(suffix));
    return true;
  };
  // A system service has no HOME.
  if (!add("DOCKER_CONFIG", "/config.json") && !add("HOME", "/.docker/config.json") && ::geteuid() == 0) {
    files.emplace_back("/root/.docker/config.json");
  }
  add("REGISTRY_AUTH_FILE", "");
  add("XDG_RUNTIME_DIR", "/containers/auth.json");
  return files;
}

Result<Credentials> docker_credentials(const std::vector<Path>& files, const Reference& image) {
  const auto file = std::ranges::find_if(files, path_exists);
  if (file == files.end()) return Credentials();
  const auto content = read_file(*file);
  if (!content) return failure(code::registries_invalid, content.error().message);
  if (text::trim(*content).empty()) return Credentials();
  const auto config = json::parse_object(*content);
  if (!config) return failure(code::registries_invalid, file->string() + ": " + config.error().message);
  return login_for(*config, image, *file);
}

}  // namespace drover::image
