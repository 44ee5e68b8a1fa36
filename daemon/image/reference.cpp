#include "image/reference.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "image/errors.hpp"
#include "net/url.hpp"

namespace drover::image {
namespace {

Failure invalid_reference(std::string_view written, std::string_view reason) {
  // Someone may have put "user:password@" in front.
  const auto at = written.rfind('@', written.rfind('/'));
  const bool hide = at != std::string_view::npos && text::contains(written, "/");
  const auto shown = hide ? "…" + std::string(written.substr(at)) : std::string(written);
  return failure(code::reference_invalid,
                 fmt::format("\"{}\" is not an image name: {}", text::shorten(text::one_line(shown), 400), reason));
}

bool is_registry(const std::string& host) {
  return RE2::FullMatch(host, R"(([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]+)?)") && net::parse_url("https://" + host);
}

std::string without_library(const Reference& image) {
  constexpr std::string_view library = "library/";
  const bool added = image.registry == docker_hub && image.repository.starts_with(library);
  return "/" + image.repository.substr(added ? library.size() : 0);
}

}  // namespace

std::string Reference::to_string() const {
  return fmt::format("{}/{}{}{}", familiar_name(registry), repository, is_digest(version) ? '@' : ':', version);
}

Result<Reference> parse_reference(std::string_view written) {
  if (text::contains(written, "://")) return invalid_reference(written, "leave out the scheme");
  const auto at = written.find('@');
  auto name = written.substr(0, at);
  Reference image{.registry = std::string(docker_hub), .version = "latest"};
  if (const auto colon = name.find_last_of(":/"); colon != std::string_view::npos && name[colon] == ':') {
    image.version = name.substr(colon + 1);
    name = name.substr(0, colon);
    // "." and ".." would climb out of the manifests' path.
    if (!RE2::FullMatch(image.version, "[A-Za-z0-9_.-]{1,128}") || image.version == "." || image.version == "..") {
      return invalid_reference(written, "a tag is 1 to 128 letters, digits, '_', '.' and '-', and not '.' or '..'");
    }
  }
  if (at != std::string_view::npos) {
    image.version = written.substr(at + 1);
    if (!is_digest(image.version)) return invalid_reference(written, "a digest is sha256: and 64 hex digits");
  }
  if (const auto slash = name.find('/'); slash != std::string_view::npos && name.find_first_of(".:") < slash) {
    const auto host = text::lower(name.substr(0, slash));
    if (!is_registry(host)) return invalid_reference(written, "the registry is not a host with an optional port");
    if (host != docker_hub_alias) image.registry = host;
    name.remove_prefix(slash + 1);
  }
  image.repository = image.registry == docker_hub && !text::contains(name, "/") ? "library/" : "";
  image.repository += name;
  if (!is_repository(name) || !is_repository(image.repository)) {
    return invalid_reference(written, "a repository is 2 to 255 lower-case letters, digits, '_', '.', '-' and '/'");
  }
  return image;
}

bool is_digest(std::string_view value) {
  return value.starts_with("sha256:") && is_sha256_hex(value.substr(7)) && text::lower(value) == value;
}

bool is_repository(std::string_view name) {
  // A name of dots would climb out of the registry's path.
  const auto enclosed = fmt::format("/{}/", name);
  return RE2::FullMatch(std::string(name), "[a-z0-9_./-]{2,255}") && !RE2::PartialMatch(enclosed, R"(/\.{0,2}/)");
}

std::string_view familiar_name(std::string_view registry) {
  return registry == docker_hub ? docker_hub_alias : registry;
}

bool differs_only_by_prefix(const Reference& one, const Reference& other) {
  const auto first = without_library(one);
  const auto second = without_library(other);
  return one != other && one.version == other.version && (first.ends_with(second) || second.ends_with(first));
}

}  // namespace drover::image
