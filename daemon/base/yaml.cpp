#include "base/yaml.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace drover::yaml {
namespace {

// Copies yaml-cpp's graph, in which an alias is a shared node, into a tree. Refusals are thrown as yaml-cpp's own
// exception, so that parse() words them all alike.
class TreeBuilder {
 public:
  explicit TreeBuilder(RepeatedKeys repeated) : repeated_(repeated) {}

  Node build(const YAML::Node& source, std::size_t depth) {
    charge(source, depth);
    Node node{.line = source.Mark().line + 1};
    if (source.IsScalar()) {
      node.kind = Kind::scalar;
      node.text = source.Scalar();
      node.quoted = source.Tag() == "!" || source.Tag() == "tag:yaml.org,2002:str";
    } else if (source.IsSequence()) {
      node.kind = Kind::list;
      for (const auto& item : source) node.children.push_back(build(item, depth + 1));
    } else if (source.IsMap()) {
      node.kind = Kind::map;
      node.children = build_entries(source, depth);
    }
    return node;
  }

 private:
  [[noreturn]] static void refuse(const YAML::Node& where, const std::string& why) {
    throw YAML::Exception(where.Mark(), why);
  }

  void charge(const YAML::Node& source, std::size_t depth) {
    if (depth > limits::nesting_depth) {
      refuse(source, fmt::format("nested deeper than the limit of {} levels", limits::nesting_depth));
    }
    bytes_ += source.Scalar().size();
    if (++nodes_ > limits::yaml_nodes || bytes_ > limits::yaml_text_bytes) {
      refuse(source, fmt::format("with its aliases expanded, this passes the limit of {} values or {}",
                                 limits::yaml_nodes, text::format_bytes(limits::yaml_text_bytes)));
    }
  }

  std::vector<Node> build_entries(const YAML::Node& source, std::size_t depth) {
    std::vector<Node> entries;
    std::vector<Node> merged;
    std::map<std::string, std::size_t> positions;
    for (const auto& pair : source) {
      if (!pair.first.IsScalar()) refuse(pair.first, "a key must be plain text");
      charge(pair.first, depth);
      auto entry = build(pair.second, depth + 1);
      entry.key = pair.first.Scalar();
      entry.line = pair.first.Mark().line + 1;
      if (entry.key == "<<" && pair.first.Tag() != "!") {
        auto maps = entry.is_list() ? std::move(entry.children) : std::vector<Node>{std::move(entry)};
        for (auto& map : maps) {
          if (!map.is_map()) refuse(pair.first, "'<<' takes a map or a list of maps");
          std::ranges::move(map.children, std::back_inserter(merged));
        }
      } else if (const auto [known, added] = positions.emplace(entry.key, entries.size()); added) {
        entries.push_back(std::move(entry));
      } else if (repeated_ == RepeatedKeys::last_wins) {
        entries[known->second] = std::move(entry);
      } else {
        refuse(pair.first, fmt::format("'{}' is already set on line {}; keep one of the two", entry.key,
                                       entries[known->second].line));
      }
    }
    for (auto& entry : merged) {
      if (positions.emplace(entry.key, entries.size()).second) entries.push_back(std::move(entry));
    }
    return entries;
  }

  RepeatedKeys repeated_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

// yaml-cpp quotes a key only where its syntax requires; YAML 1.1 readers also give "no" or "1.0" a type.
bool reads_as_string(std::string_view key) {
  const bool starts_with_letter = !key.empty() && std::isalpha(static_cast<unsigned char>(key.front())) != 0;
  return starts_with_letter && !Node{.kind = Kind::scalar, .text = std::string(key)}.as_bool();
}

void emit(YAML::Emitter& out, const json::Value& value) {
  if (const auto* object = value.if_object()) {
    out << (object->empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& entry : *object) {
      out << YAML::Key;
      if (!reads_as_string(entry.key())) out << YAML::DoubleQuoted;
      out << std::string(entry.key()) << YAML::Value;
      emit(out, entry.value());
    }
    out << YAML::EndMap;
  } else if (const auto* array = value.if_array()) {
    out << (array->empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const auto& item : *array) emit(out, item);
    out << YAML::EndSeq;
  } else if (const auto* string = value.if_string()) {
    out << YAML::DoubleQuoted << std::string(*string);
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << json::dump(value);
  }
}

}  // namespace

const Node& Node::operator[](std::string_view name) const {
  static const Node none;
  const auto found = std::ranges::find(children, name, &Node::key);
  return is_map() && found != children.end() ? *found : none;
}

bool Node::has(std::string_view name) const {
  return is_map() && std::ranges::find(children, name, &Node::key) != children.end();
}

std::optional<bool> Node::as_bool() const {
  const auto word = text::lower(text);
  if (word == "true" || word == "yes" || word == "on" || word == "y") return true;
  if (word == "false" || word == "no" || word == "off" || word == "n") return false;
  return std::nullopt;
}

Result<Node> parse(std::string_view source, RepeatedKeys repeated) {
  try {
    auto documents = YAML::LoadAll(std::string(source));
    const auto is_filled = [](const YAML::Node& document) { return !document.IsNull(); };
    const auto first = std::ranges::find_if(documents, is_filled);
    if (first == documents.end()) return Node();
    if (const auto second = std::find_if(first + 1, documents.end(), is_filled); second != documents.end()) {
      throw YAML::Exception(second->Mark(), "a second document starts here; the file must hold one");
    }
    return TreeBuilder(repeated).build(*first, 0);
  } catch (const YAML::DeepRecursion& error) {
    return bad_input(
        fmt::format("line {}: nested deeper than the limit of {} levels", error.mark.line + 1, limits::nesting_depth));
  } catch (const YAML::Exception& error) {
    return bad_input(fmt::format("line {}: {}", std::max(error.mark.line + 1, 1), error.msg));
  }
}

json::Value to_json(const Node& node) {
  if (node.is_map()) {
    json::Object object;
    for (const auto& entry : node.children) object[entry.key] = to_json(entry);
    return object;
  }
  if (node.is_list()) return json::list_of(node.children);
  if (node.is_null()) return nullptr;
  if (!node.quoted) {
    if (const auto word = text::lower(node.text); word == "true" || word == "false") return word == "true";
    if (const auto number = text::parse_integer(node.text); number && std::to_string(*number) == node.text) {
      return *number;
    }
  }
  return json::Value(node.text);
}

std::string dump(const json::Value& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace drover::yaml
