// YAML (and so JSON) as a plain tree that keeps each scalar's spelling and line. Aliases and merge keys are expanded,
// under the limits on depth and size.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/result.hpp"

namespace drover::yaml {

enum class Kind { null, scalar, list, map };

struct Node {
  Kind kind = Kind::null;
  std::string key;             // in a map
  std::string text;            // of a scalar, as written: 0644 and no stay what they are
  bool quoted = false;         // a quoted or block scalar, which is always a string
  int line = 0;                // from 1; in a map, the key's line
  std::vector<Node> children;  // of a list or map, in the file's order

  // The map's entry, or a null node where there is none.
  const Node& operator[](std::string_view name) const;
  bool has(std::string_view name) const;

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  // YAML 1.1's spellings (true, yes, on, …), in any case, quoted or not.
  std::optional<bool> as_bool() const;
};

// With `keep_all`, a map has every entry as it was written.
enum class RepeatedKeys { refuse, last_wins, keep_all };

// One document; an empty one is a null node. An error starts with "line N: ".
Result<Node> parse(std::string_view source, RepeatedKeys repeated = RepeatedKeys::refuse);

// Plain true, false and decimal integers keep their type; every other scalar becomes a string.
json::Value to_json(const Node& node);

// Block style, with every string quoted so that no reader takes it for something else.
std::string dump(const json::Value& value);

}  // namespace drover::yaml
