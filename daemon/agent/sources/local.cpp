#include "agent/sources/local.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "agent/sources/folder_watch.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "plans/format/plan.hpp"
#include "rancher/go_encoding.hpp"

namespace drover::sources {
namespace {

// A file has no way to be delivered anew: it runs when its bytes change.
constexpr const char* local_delivery = "local";
constexpr Duration position_retry_period = 5s;

Path position_path(const std::string& plan_path) {
  return Path(plan_path).replace_extension(".pos");
}

std::string encode_position(const plans::PlanStatus& status) {
  json::Object position;
  if (status.outcome == model::Outcome::succeeded) position["appliedChecksum"] = status.checksum;
  position["output"] = to_base64(rancher::encode_outputs(status.outputs));
  position["probeStatus"] = rancher::probes_to_json(status.probes);
  position["periodicOutput"] = to_base64(rancher::encode_periodic(status.periodic));
  return json::dump(position);
}

// Adds what the position file has on record for these bytes.
plans::Delivery with_position(plans::Delivery delivery, const std::string& checksum) {
  const auto position = read_file(position_path(delivery.slot), limits::message_bytes).and_then(json::parse_object);
  if (!position || json::string_at(*position, "appliedChecksum") != checksum) return delivery;
  const auto bytes_at = [&](const char* name) { return from_base64(json::string_at(*position, name)).value_or(""); };
  delivery.inherited = {.checksum = checksum,
                        .delivery = local_delivery,
                        .outcome = model::Outcome::succeeded,
                        .attempt = 1,
                        .probes = rancher::probes_from_json(json::object_at(*position, "probeStatus"))};
  delivery.inherited_outputs = {bytes_at("output"), bytes_at("periodicOutput")};
  return delivery;
}

model::Finding local_fault(const Error& error, const Code& fallback_code, const std::string& path) {
  auto finding = model::finding_from(error, fallback_code);
  finding.subject = path;
  return finding;
}

class LocalSource : public Source {
 public:
  explicit LocalSource(Path directory) : directory_(std::move(directory)) {}

  Task<> run(Inbox inbox) override {
    inbox_ = std::move(inbox);
    if (const auto made = make_directories(directory_, 0700); !made) log::warning(made.error().message);
    co_await race(follow_folder(), write_positions());
  }

  void report(const std::string& slot, const plans::PlanStatus& status) override {
    if (status.outcome == model::Outcome::running) return;
    unwritten_[slot] = status;
    reported_.notify();
  }

  bool flushed() const override { return unwritten_.empty(); }

 private:
  Task<> follow_folder() {
    for (;;) {
      scan();
      co_await watch_.changed();
    }
  }

  // Links to folders are not followed, so there are no loops.
  void collect_files(const Path& folder, std::set<std::string>& files) {
    watch_.add(folder);
    const auto entries = list_directory(folder);
    if (!entries) return read_faults_.push_back(local_fault(entries.error(), faults::plan::invalid, folder));
    for (const auto& entry : *entries) {
      std::error_code ignored;
      if (std::filesystem::is_directory(std::filesystem::symlink_status(entry, ignored))) {
        collect_files(entry, files);
      } else if (std::filesystem::is_regular_file(entry, ignored)) {
        files.insert(entry.string());
      }
    }
  }

  std::set<std::string> find_plans() {
    std::set<std::string> files;
    collect_files(directory_, files);
    // As with the stock agent, X.skip stops every X, in whichever folder.
    std::set<std::string> skipped;
    for (const Path file : files) {
      if (file.extension() == ".skip") skipped.insert(file.stem());
    }
    std::erase_if(files, [&](const Path& file) {
      const auto name = file.filename().string();
      return file.extension() != ".plan" || name.starts_with('.') || skipped.contains(name);
    });
    return files;
  }

  void scan() {
    read_faults_.clear();
    const auto paths = find_plans();
    std::erase_if(checksums_, [&](const auto& entry) {
      if (paths.contains(entry.first)) return false;
      inbox_.withdraw(entry.first);
      return true;
    });
    for (const auto& path : paths) offer(path);
    publish_findings();
  }

  void offer(const std::string& path) {
    auto bytes = read_file(path, limits::plan_bytes);
    if (!bytes) return read_faults_.push_back(local_fault(bytes.error(), faults::plan::invalid, path));
    const auto checksum = plans::checksum_of(*bytes);
    if (std::exchange(checksums_[path], checksum) == checksum) return;
    inbox_.deliver(with_position({.slot = path, .bytes = std::move(*bytes), .id = local_delivery}, checksum));
  }

  Task<> write_positions() {
    for (;;) {
      const auto due = unwritten_;
      std::vector<model::Finding> faults;
      for (const auto& entry : due) {
        if (auto fault = co_await write_position(entry.first, entry.second)) faults.push_back(std::move(*fault));
      }
      write_faults_ = std::move(faults);
      publish_findings();
      if (unwritten_.empty()) {
        co_await reported_.wait();
      } else if (!write_faults_.empty()) {
        co_await reported_.wait_for(position_retry_period);
      }
    }
  }

  Task<std::optional<model::Finding>> write_position(const std::string& slot, const plans::PlanStatus& status) {
    if (checksums_.contains(slot)) {
      const auto written = co_await offload([&] { return update_file(position_path(slot), encode_position(status)); });
      if (!written) {
        auto fault = local_fault(written.error(), faults::plan::status_unwritable, position_path(slot));
        fault.severity = model::Severity::warning;
        fault.steps = {
            {fmt::format("Make {} writable. The plan is not run again.", Path(slot).parent_path().string())}};
        co_return fault;
      }
    }
    if (unwritten_[slot] == status) unwritten_.erase(slot);
    co_return std::nullopt;
  }

  void publish_findings() {
    auto findings = read_faults_;
    findings.insert(findings.end(), write_faults_.begin(), write_faults_.end());
    inbox_.set_findings(std::move(findings));
  }

  Path directory_;
  Inbox inbox_;
  FolderWatch watch_;
  std::map<std::string, std::string> checksums_;  // of the plans delivered, by path
  std::map<std::string, plans::PlanStatus> unwritten_;
  Signal reported_;
  std::vector<model::Finding> read_faults_;
  std::vector<model::Finding> write_faults_;
};

}  // namespace

std::unique_ptr<Source> make_local_source(const Path& plan_directory) {
  return std::make_unique<LocalSource>(plan_directory);
}

}  // namespace drover::sources
