// A plan as it is sent. The first of its files is the node's config. The others are the same for many nodes and can be
// large, so the hub holds them once, and joins the two parts only as it hashes or sends them.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plans/format/plan.hpp"

namespace drover::hub {

struct SharedFiles {
  SharedFiles(std::vector<plans::File> these, std::string as_text);

  std::vector<plans::File> files;
  std::string text;  // a plan that has only these files
  std::string digest;
  std::string escaped;  // what they add to a message that carries the plan as a JSON string
};

struct Rendered {
  std::string own;                            // the plan's text, less the shared files
  std::shared_ptr<const SharedFiles> shared;  // null where they are small, and so in `own`
  std::string checksum;                       // of the whole text
  std::string restart_stamp;
  std::vector<std::string> capabilities;
  std::vector<std::string> own_paths;
  std::string version;  // of the runtime that it installs

  // `plan` is what `own` reads as.
  static std::shared_ptr<const Rendered> of(const plans::Plan& plan, std::string own,
                                            std::shared_ptr<const SharedFiles> shared = nullptr);

  Result<plans::Plan> whole() const;
  // Of all its files.
  std::vector<std::string> paths() const;
};

// The parts of a message with a whole plan, from an encoded message that carries the plan's `own` text.
std::array<std::string_view, 3> with_shared_files(std::string_view message, const SharedFiles& shared);

}  // namespace drover::hub
