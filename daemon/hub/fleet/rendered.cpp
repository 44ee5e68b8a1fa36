#include "hub/fleet/rendered.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/json.hpp"

namespace drover::hub {
namespace {

// What follows the last file in a plan's text, and in a message. No string in the plan can look like either, since its
// quotes are escaped once more. Stored plans are joined here too, so these must stay as they are.
constexpr std::string_view after_files = R"(],"runtime":)";
constexpr std::string_view after_files_escaped = R"(],\"runtime\":)";

// The items of the list, from the text of a plan that has only files.
std::string_view file_items(std::string_view text) {
  const auto first = text.find('[') + 1;
  return text.substr(first, text.rfind(']') - first);
}

std::string checksum_of_whole(std::string_view own, const SharedFiles& shared) {
  const auto place = std::min(own.find(after_files), own.size());
  Sha256 hash;
  for (const auto part : {own.substr(0, place), std::string_view(","), file_items(shared.text), own.substr(place)}) {
    hash.update(part);
  }
  return hash.finish();
}

}  // namespace

SharedFiles::SharedFiles(std::vector<plans::File> these, std::string as_text)
    : files(std::move(these)), text(std::move(as_text)), digest(sha256_hex(text)) {
  const auto quoted = json::dump(json::Value(file_items(text)));
  escaped = "," + quoted.substr(1, quoted.size() - 2);
}

std::shared_ptr<const Rendered> Rendered::of(const plans::Plan& plan, std::string own,
                                             std::shared_ptr<const SharedFiles> shared) {
  auto checksum = shared ? checksum_of_whole(own, *shared) : plans::checksum_of(own);
  std::vector<std::string> paths(plan.files.size());
  std::ranges::transform(plan.files, paths.begin(), &plans::File::path);
  return std::make_shared<const Rendered>(
      Rendered{std::move(own), std::move(shared), std::move(checksum), plan.runtime ? plan.runtime->restart_stamp : "",
               plans::capabilities_for(plan), std::move(paths), plan.runtime ? plan.runtime->version : ""});
}

Result<plans::Plan> Rendered::whole() const {
  auto plan = plans::parse_plan(own);
  if (plan && shared) plan->files.insert(plan->files.end(), shared->files.begin(), shared->files.end());
  return plan;
}

std::vector<std::string> Rendered::paths() const {
  auto all = own_paths;
  if (shared) std::ranges::transform(shared->files, std::back_inserter(all), &plans::File::path);
  return all;
}

std::array<std::string_view, 3> with_shared_files(std::string_view message, const SharedFiles& shared) {
  const auto place = std::min(message.find(after_files_escaped), message.size());
  return {message.substr(0, place), shared.escaped, message.substr(place)};
}

}  // namespace drover::hub
