// The finding codes that this part gives.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/result.hpp"

namespace drover::image {

namespace code {
inline constexpr std::string_view archive_invalid = "image.archive-invalid";
inline constexpr std::string_view digest_mismatch = "image.digest-mismatch";
inline constexpr std::string_view not_found = "image.not-found";
inline constexpr std::string_view rate_limited = "image.rate-limited";
inline constexpr std::string_view reference_invalid = "image.reference-invalid";
inline constexpr std::string_view registries_invalid = "image.registries-invalid";
inline constexpr std::string_view tag_mismatch = "image.tarball-tag-mismatch";
inline constexpr std::string_view unauthorized = "image.unauthorized";
inline constexpr std::string_view unreachable = "image.unreachable";
inline constexpr std::string_view untrusted = "image.untrusted";
inline constexpr std::string_view wrong_platform = "image.wrong-platform";
}  // namespace code

inline Failure failure(std::string_view finding, std::string message) {
  const bool may_pass =
      finding == code::unreachable || finding == code::rate_limited || finding == code::digest_mismatch;
  return fail(Error{.code = std::string(finding), .message = std::move(message), .retryable = may_pass});
}

}  // namespace drover::image
