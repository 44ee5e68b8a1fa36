// A slot's record, and the plan that it speaks of, in the state directory.
#pragma once

#include <optional>
#include <string>

#include "agent/plans/record.hpp"
#include "base/files.hpp"

namespace drover::apply {

// `drover apply` has a slot of its own, so that the service's record of the server's plan is left alone.
inline constexpr const char* foreground_slot = "drover apply";

Path records_folder(const Path& state_dir);

// Every call blocks.
class RecordStore {
 public:
  RecordStore(const Path& state_dir, const std::string& slot);

  // An empty record where there is none. Probe statuses from another boot are left out.
  Result<Record> load() const;
  Status save(Record record) const;
  // Keeps a record that cannot be read under another name, and gives that name.
  Result<Path> set_aside() const;
  Status remove() const;

  // A plan is written beside the one that the saved record names, which is `in_use`, and takes its place later. So
  // whichever of the two the record names after a crash is on disk.
  Status stage_plan(std::string_view bytes, const std::string& in_use) const;
  // Puts the staged plan in place, if it is the one in use.
  Status settle_plan(const std::string& in_use) const;
  // The plan with that checksum, staged or in place.
  std::optional<std::string> load_plan(const std::string& checksum) const;

 private:
  Path record_file_;
  Path plan_file_;
  Path staged_file_;
};

}  // namespace drover::apply
