// A component's arguments: a list, a map, a list in a string, one a line, or flags pasted in a row.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "plans/rke2/kubelet_args.hpp"
#include "plans/rke2/kubelet_flags.hpp"
#include "plans/rke2/sections.hpp"

namespace drover::plans {
namespace {

// An argument grows word by word, and must not be read to its end for each.
std::string_view start_of(std::string_view argument) {
  return argument.substr(0, 256);
}

bool is_quote(char letter) {
  return letter == '"' || letter == '\'';
}

// Words as a shell would see them, but a quote counts only around a whole word or a whole value, so that JSON stays
// as it is. Nothing if a quote is left open.
std::optional<std::vector<std::string>> words_of(std::string_view line) {
  std::vector<std::string> words;
  std::string word;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (at == line.size() || line[at] == ' ' || line[at] == '\t') {
      if (word == "#") break;
      if (!word.empty() && word != "\\") words.push_back(word);
      word.clear();
    } else if (is_quote(line[at]) && (word.empty() || start_of(word).find('=') == word.size() - 1)) {
      const auto close = line.find(line[at], at + 1);
      if (close == std::string_view::npos) return std::nullopt;
      word += line.substr(at + 1, close - at - 1);
      at = close;
    } else {
      word += line[at];
    }
  }
  return words;
}

bool is_flag_name(std::string_view name) {
  return !name.empty() && std::islower(static_cast<unsigned char>(name[0])) != 0 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
}

class ArgumentReader {
 public:
  ArgumentReader(Reader& reader, std::string_view key) : reader_(reader), key_(key), kubelet_(key == "kubelet-arg") {}

  std::vector<ConfigValue> read(const yaml::Node& node) {
    for (const auto& item : reader_.items(node)) {
      if (item.is_map() || text::trim(item.text).starts_with('{')) {
        for (const auto& entry : reader_.map(item).children) add_entry(entry);
      } else if (node.is_list() && text::trim(item.text).starts_with('[')) {
        for (const auto& inner : reader_.items(item)) add_item(inner);
      } else {
        add_item(item);
      }
    }
    std::vector<ConfigValue> values;
    for (auto& argument : arguments_) {
      if (complete(argument)) values.push_back({std::move(argument.text), std::move(argument.origin)});
    }
    return values;
  }

 private:
  const KubeletFlag* flag_of(std::string_view argument) const {
    return kubelet_ ? find_kubelet_flag(parse_kubelet_arg(start_of(argument)).name) : nullptr;
  }

  // Whether what follows a comma is more of the last argument's value, rather than the next argument.
  bool continues_value(std::string_view piece) const {
    if (arguments_.empty() || piece.starts_with('-') || !text::contains(start_of(arguments_.back().text), "="))
      return false;
    const auto next = parse_kubelet_arg(piece);
    const auto* last = flag_of(arguments_.back().text);
    if (last == nullptr) return !is_flag_name(next.name);
    return last->takes_commas() && flag_of(piece) == nullptr;
  }

  void add_item(const yaml::Node& item) {
    // YAML has split [kube-reserved=cpu=1,memory=1Gi] at its comma.
    if (!item.quoted && item.line == last_plain_line_ && continues_value(item.text)) {
      arguments_.back().text += "," + item.text;
      return;
    }
    last_plain_line_ = item.quoted ? 0 : item.line;
    const auto first = arguments_.size();
    for (const auto& line : reader_.lines(item)) {
      const auto words = words_of(line.text);
      if (!words) {
        reader_.refuse(line, fmt::format("a quote is left open in {}", key_), "Write name=value, with no quotes.");
        continue;
      }
      for (std::size_t at = 0; at < words->size(); ++at) {
        if (arguments_.size() == first || !add_to_last((*words)[at], at == 0)) start((*words)[at], line);
      }
    }
  }

  bool add_to_last(const std::string& word, bool starts_line) {
    auto& last = arguments_.back().text;
    if (last.ends_with(',')) {
      const bool continues = continues_value(word);
      if (continues) last += word;
      if (!continues) last.pop_back();
      return continues;
    }
    if (starts_line || word.starts_with("--")) return false;
    if (!text::contains(start_of(last), "=")) {
      // "--max-pods 200", "max-pods: 200" and "max-pods = 200"
      if (flag_of(last) != nullptr && flag_of(word) != nullptr) return false;
      if (last.ends_with(':')) last.pop_back();
      last += word.starts_with('=') ? word : "=" + word;
      return true;
    }
    const auto next = parse_kubelet_arg(word);
    if (!last.ends_with('=') && next.has_value && is_flag_name(next.name)) return false;
    if (last.ends_with('=') && flag_of(word) != nullptr && next.has_value) return false;
    last += last.ends_with('=') ? word : " " + word;
    return true;
  }

  void start(const std::string& word, const yaml::Node& where) { arguments_.push_back({word, reader_.at(where)}); }

  void add_entry(const yaml::Node& entry) {
    if (entry.is_null()) return add_item({.kind = yaml::Kind::scalar, .text = entry.key, .line = entry.line});
    last_plain_line_ = entry.quoted ? 0 : entry.line;
    start(fmt::format("{}={}", entry.key, value_of(entry)), entry);
  }

  std::string value_of(const yaml::Node& entry) {
    const auto* flag = flag_of(entry.key);
    const auto truth = entry.quoted ? std::nullopt : entry.as_bool();
    if (truth && (flag == nullptr || flag->type == FlagType::boolean)) return *truth ? "true" : "false";
    if (entry.is_scalar()) return std::string(text::trim(entry.text));
    const auto* between = flag != nullptr && flag->type == FlagType::thresholds ? "<" : "=";
    std::vector<std::string> pieces;
    pieces.reserve(entry.children.size());
    for (const auto& child : entry.children) {
      pieces.push_back(entry.is_map() ? child.key + between + reader_.text(child) : reader_.text(child));
    }
    return text::join(pieces, ",");
  }

  // To "name=value", since an item without "=" makes the runtime drop the next one.
  bool complete(ConfigValue& argument) {
    auto& written = argument.text;
    const bool had_dashes = written.starts_with('-');
    written.erase(0, written.find_first_not_of('-'));
    // As on the runtime's own command line: --kubelet-arg=max-pods=200
    if (written.starts_with(key_ + "=")) written.erase(0, written.find_first_not_of('-', key_.size() + 1));
    if (written.ends_with(',')) written.pop_back();
    const auto* flag = flag_of(written);
    if (const auto equals = written.find('='); equals != std::string::npos && equals > 0) {
      if (flag != nullptr) written.replace(0, flag->name.size(), flag->name);
      return true;
    }
    if (flag != nullptr ? flag->type == FlagType::boolean : had_dashes && is_flag_name(written)) {
      written += "=true";
      return true;
    }
    reader_.refuse({.line = argument.origin.line},
                   fmt::format("'{}' in {} is not an argument with a value", text::shorten(written, 80), key_),
                   "Write each argument as one item, name=value, in quotes if the value has a comma.");
    return false;
  }

  Reader& reader_;
  std::string key_;
  bool kubelet_;
  std::vector<ConfigValue> arguments_;
  int last_plain_line_ = 0;
};

}  // namespace

std::vector<ConfigValue> read_arguments(Reader& reader, const yaml::Node& node, std::string_view key) {
  return ArgumentReader(reader, key).read(node);
}

}  // namespace drover::plans
