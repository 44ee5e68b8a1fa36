// Image names, a registry's challenges, and the rewrites of registries.yaml. The first line says which.
#include <fmt/format.h>

#include "base/text.hpp"
#include "fuzz.hpp"
#include "image/challenge.hpp"
#include "image/reference.hpp"
#include "image/rewrite.hpp"
#include "net/url.hpp"

namespace drover::fuzz {
namespace {

void check_reference(std::string_view written) {
  const auto name = image::parse_reference(written);
  if (!succeeded(name)) {
    EXPECT_SAME(name.error().message, text::one_line(name.error().message));
    return;
  }
  EXPECT(sure(image::parse_reference(name->to_string())) == *name);
  EXPECT(!image::differs_only_by_prefix(*name, *name));

  // The request goes to that registry, and no part of the name climbs out of its place in the path.
  const auto path = fmt::format("/v2/{}/manifests/{}", name->repository, name->version);
  const auto registry = sure(net::parse_url("https://" + name->registry));
  EXPECT_SAME(sure(registry.resolve(path)).to_string(), registry.origin() + path);

  const auto with_password = image::parse_reference("user:pass-w0rd@" + name->to_string());
  EXPECT(!with_password && !text::contains(with_password.error().message, "user:pass-w0rd"));
}

void check_challenge(std::string_view input) {
  net::Headers headers;
  while (!input.empty()) headers.emplace_back("www-authenticate", take_line(input));
  const auto challenge = image::find_challenge(headers);
  if (challenge.scheme == image::Challenge::Scheme::none) {
    EXPECT(challenge.parameters.empty());
    return;
  }
  std::string again = challenge.scheme == image::Challenge::Scheme::basic ? "Negotiate, Basic " : "Negotiate, Bearer ";
  for (const auto& [name, value] : challenge.parameters) {
    EXPECT_SAME(name, text::lower(name));
    again += fmt::format(R"({}="{}",)", name, text::replace_all(text::replace_all(value, "\\", "\\\\"), "\"", "\\\""));
  }
  const auto reread = image::find_challenge({{"Server", "Basic"}, {"WWW-Authenticate", again}});
  EXPECT(reread.scheme == challenge.scheme && reread.parameters == challenge.parameters);
}

void check_rewrite(std::string_view input) {
  const auto pattern = take_line(input);
  const auto replacement = take_line(input);
  const auto repository = take_line(input).substr(0, 255);
  if (!succeeded(image::replace_matches(repository, pattern, replacement))) return;
  EXPECT_SAME(sure(image::replace_matches(repository, pattern, "${0}")), repository);
  EXPECT(sure(image::replace_matches(repository, pattern, "")).size() <= repository.size());
}

}  // namespace

void references(std::string_view input) {
  const auto kind = take_line(input);
  if (kind == "name") check_reference(take_line(input));
  if (kind == "challenge") check_challenge(input);
  if (kind == "rewrite") check_rewrite(input);
}

}  // namespace drover::fuzz
