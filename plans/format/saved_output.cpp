#include "plans/format/saved_output.hpp"

#include <utility>

#include "base/crypto.hpp"
#include "base/limits.hpp"

namespace drover::plans {
namespace {

// Base64 turns three bytes into four letters, so pieces of these sizes need no padding.
constexpr std::size_t output_piece_bytes = 3 * (16 * limits::kib);
constexpr std::size_t output_piece_letters = 4 * (16 * limits::kib);

void dump_output(std::string_view bytes, const TextSink& sink) {
  sink("\"");
  for (std::size_t at = 0; at < bytes.size(); at += output_piece_bytes) {
    sink(to_base64(bytes.substr(at, output_piece_bytes)));
  }
  sink("\"");
}

}  // namespace

json::Value to_json(const SavedOutput& output) {
  return json::Value(to_base64(output.bytes()));
}

Status from_json(const json::Value& from, SavedOutput& output) {
  if (!from.is_string()) return bad_input("expected a string of base64");
  const std::string_view letters = from.get_string();
  std::string bytes;
  bytes.reserve(letters.size() / 4 * 3);
  for (std::size_t at = 0; at < letters.size(); at += output_piece_letters) {
    const auto piece = from_base64(letters.substr(at, output_piece_letters));
    if (!piece) return fail(piece);
    bytes += *piece;
  }
  output = std::move(bytes);
  return {};
}

void dump_members(const json::Object& object, const OutputPlaces& places, const TextSink& sink) {
  const char* separator = "";
  for (const auto& member : object) {
    sink(std::exchange(separator, ",") + json::dump(json::Value(member.key())) + ":");
    if (const auto place = places.find(&member.value()); place != places.end()) {
      dump_output(place->second.bytes(), sink);
    } else if (const auto* inner = member.value().if_object()) {
      sink("{");
      dump_members(*inner, places, sink);
      sink("}");
    } else {
      sink(json::dump(member.value()));
    }
  }
}

}  // namespace drover::plans
