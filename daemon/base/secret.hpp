// A string that cannot be printed, formatted or serialised by accident.
#pragma once

#include <string>
#include <utility>

namespace drover {

class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string value) : value_(std::move(value)) {}

  const std::string& reveal() const { return value_; }
  bool empty() const { return value_.empty(); }

  // Not constant-time: compare what a peer sent with same_bytes().
  bool operator==(const Secret&) const = default;

 private:
  std::string value_;
};

}  // namespace drover
