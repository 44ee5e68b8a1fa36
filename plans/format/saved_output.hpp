// What an instruction printed, where its plan asks to keep it. That can be megabytes, so copies share the bytes, and
// JSON that holds it can be written piece by piece.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace drover::plans {

class SavedOutput {
 public:
  SavedOutput() = default;
  SavedOutput(std::string bytes) : bytes_(std::make_shared<const std::string>(std::move(bytes))) {}
  SavedOutput(const char* text) : SavedOutput(std::string(text)) {}

  std::string_view bytes() const { return bytes_ ? std::string_view(*bytes_) : std::string_view(); }
  std::size_t size() const { return bytes().size(); }
  bool operator==(const SavedOutput& other) const { return bytes_ == other.bytes_ || bytes() == other.bytes(); }

 private:
  std::shared_ptr<const std::string> bytes_;
};

// By the instruction's name.
using SavedOutputs = std::map<std::string, SavedOutput>;

// Output need not be text, so JSON has it in base64.
json::Value to_json(const SavedOutput& output);
Status from_json(const json::Value& from, SavedOutput& output);

using TextSink = std::function<void(std::string_view)>;
// Values within an object, each of which stands for an output.
using OutputPlaces = std::map<const json::Value*, SavedOutput>;

// Gives `sink` what json::dump() would put between the object's braces, with each output in its place.
void dump_members(const json::Object& object, const OutputPlaces& places, const TextSink& sink);

}  // namespace drover::plans
