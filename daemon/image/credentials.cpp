#include "image/credentials.hpp"

#include <algorithm>
#include <unistd.h>

#include "base/crypto.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "host/process.hpp"
#include "image/errors.hpp"

namespace drover::image {
namespace {

constexpr Duration helper_patience = 30s;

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
  return {};
}

// `docker-credential-NAME get` reads the registry on its standard input, and prints {"Username", "Secret"}.
Task<Credentials> ask_helper(const std::string& helper, const std::string& server) {
  const auto program = "docker-credential-" + helper;
  const host::Process process{"/bin/sh", {"-c", R"(printf %s "$1" | "$0" get)", program, server}, host::environment()};
  std::string printed;
  const host::OutputHandler collect = [&](host::Pipe pipe, std::string_view bytes) {
    if (pipe == host::Pipe::standard_output && printed.size() < limits::mib) printed += bytes;
  };
  const auto ended = co_await within(helper_patience, host::run_process(process, collect));
  if (!ended) co_return Credentials{.origin = program + " gave no answer in " + format_duration(helper_patience)};
  if (!*ended) co_return Credentials{.origin = ended->error().message};
  if ((*ended)->code != 0) co_return Credentials{.origin = program + " ended with " + (*ended)->describe()};
  const auto answer = json::parse_object(printed).value_or(json::Object());
  const auto user = json::string_at(answer, "Username");
  const auto secret = json::string_at(answer, "Secret");
  if (user == "<token>") co_return Credentials{.identity_token = Secret(secret), .origin = program};
  co_return Credentials{.basic = basic_credential(user, secret, ""), .origin = program};
}

Result<json::Object> read_docker_config(const Path& file) {
  const auto content = read_file(file);
  if (!content) return failure(code::registries_invalid, content.error().message);
  if (text::trim(*content).empty()) return json::Object();
  auto config = json::parse_object(*content);
  if (!config) return failure(code::registries_invalid, file.string() + ": " + config.error().message);
  return config;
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
    const auto value = host::variable(variable);
    if (!value.empty()) files.emplace_back(value + std::string(suffix));
    return !value.empty();
  };
  // A system service has no HOME.
  if (!add("DOCKER_CONFIG", "/config.json") && !add("HOME", "/.docker/config.json") && ::geteuid() == 0) {
    files.emplace_back("/root/.docker/config.json");
  }
  add("REGISTRY_AUTH_FILE", "");
  add("XDG_RUNTIME_DIR", "/containers/auth.json");
  return files;
}

Task<Result<Credentials>> docker_credentials(const std::vector<Path>& files, const Reference& image) {
  const auto file = co_await offload([&] { return std::ranges::find_if(files, path_exists); });
  if (file == files.end()) co_return Credentials();
  const auto config = co_await offload([&] { return read_docker_config(*file); });
  if (!config) co_return fail(config);
  const auto server = image.registry == docker_hub ? "https://index.docker.io/v1/" : image.registry;
  const auto& helpers = json::object_at(*config, "credHelpers");
  const auto helper =
      helpers.contains(server) ? json::string_at(helpers, server) : json::string_at(*config, "credsStore");
  if (helper.empty()) co_return login_for(*config, image, *file);
  co_return co_await ask_helper(helper, server);
}

}  // namespace drover::image
