#include "diagnose/logs/matcher.hpp"

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <utility>

#include <re2/re2.h>

#include "base/text.hpp"
#include "diagnose/logs/line.hpp"
#include "diagnose/logs/remainder.hpp"
#include "diagnose/logs/terms.hpp"

namespace drover::diagnose {
namespace {

// Knows each literal by its last six bytes, which a window that slides over the message can be compared with.
class LiteralIndex {
 public:
  explicit LiteralIndex(const std::vector<std::string_view>& lists) {
    for (std::size_t owner = 0; owner < lists.size(); ++owner) add(lists[owner], owner);
    std::ranges::sort(literals_, {}, &Literal::slot);
  }

  // The indices of the lists that have a literal in the message, in order.
  void find(std::string_view message, std::vector<std::size_t>& owners) const {
    owners.clear();
    std::uint64_t window = 0;
    for (std::size_t end = 1; end <= message.size(); ++end) {
      window = slide(window, message[end - 1]);
      if (!slots_[slot_of(window)]) continue;
      for (const auto& literal : std::ranges::equal_range(literals_, slot_of(window), {}, &Literal::slot)) {
        const auto size = literal.words.size();
        if (size <= end && text::equals_ignoring_case(message.substr(end - size, size), literal.words)) {
          owners.push_back(literal.owner);
        }
      }
    }
    std::ranges::sort(owners);
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
  }

 private:
  struct Literal {
    std::string_view words;
    std::uint16_t slot;
    std::uint16_t owner;
  };

  // Setting bit 5 makes the two cases of a letter alike.
  static std::uint64_t slide(std::uint64_t window, char next) {
    return window << 8 | static_cast<unsigned char>(next) | 0x20U;
  }
  static std::uint16_t slot_of(std::uint64_t window) {
    return static_cast<std::uint16_t>((window << 16) * 0x9e3779b97f4a7c15ULL >> 48);
  }

  void add(std::string_view alternatives, std::size_t owner) {
    while (!alternatives.empty()) {
      const auto words = alternatives.substr(0, alternatives.find('|'));
      alternatives.remove_prefix(std::min(words.size() + 1, alternatives.size()));
      std::uint64_t window = 0;
      for (const char next : words) window = slide(window, next);
      slots_.set(slot_of(window));
      literals_.push_back({words, slot_of(window), static_cast<std::uint16_t>(owner)});
    }
  }

  std::bitset<65536> slots_;
  std::vector<Literal> literals_;
};

LiteralIndex index_of_signatures() {
  std::vector<std::string_view> lists;
  for (const auto* signature : signatures()) lists.push_back(signature->literals);
  for (const auto& recovery : recoveries()) lists.push_back(recovery.literals);
  return LiteralIndex(lists);
}

LiteralIndex index_of_errors() {
  std::vector<std::string_view> lists{everyday_errors(), start_up_errors()};
  for (const auto& step : chain_steps()) lists.push_back(step.literals);
  for (const auto& reason : chain_reasons()) lists.push_back(reason.literals);
  return LiteralIndex(lists);
}

}  // namespace

std::span<const Signature* const> signatures() {
  static const auto all = [] {
    std::vector<const Signature*> list;
    for (const auto family :
         {noise_signatures(), node_signatures(), kubelet_signatures(), host_signatures(), network_signatures(),
          image_signatures(), runtime_signatures(), config_signatures(), containerd_signatures(), etcd_signatures(),
          agent_signatures(), symptom_signatures(), status_signatures()}) {
      for (const auto& signature : family) list.push_back(&signature);
    }
    return list;
  }();
  return all;
}

Matcher::Matcher() = default;
Matcher::~Matcher() = default;

const RE2& Matcher::compiled(std::string_view pattern) {
  auto& expression = patterns_[pattern.data()];
  if (!expression) {
    RE2::Options options(RE2::Latin1);  // any bytes, not only UTF-8
    options.set_case_sensitive(false);
    options.set_log_errors(false);
    options.set_max_mem(std::int64_t{384} * 1024);
    expression = std::make_unique<RE2>(std::string(pattern), options);
  }
  return *expression;
}

bool Matcher::plain_fits(std::string_view pattern) {
  return pattern.empty() || RE2::PartialMatch(plain_, compiled(pattern));
}

Matcher::Fit Matcher::match(std::string_view message, const std::function<bool(const Signature&)>& allowed) {
  static const auto index = index_of_signatures();
  index.find(message, candidates_);
  Fit fit;
  if (candidates_.empty()) return fit;
  make_plain(message, plain_);
  const auto all = signatures();
  for (const auto candidate : candidates_) {
    if (candidate >= all.size()) {
      const auto& recovery = recoveries()[candidate - all.size()];
      if (plain_fits(recovery.pattern)) fit.recoveries.push_back(&recovery);
    } else if (const auto& signature = *all[candidate]; fit.signature == nullptr && allowed(signature)) {
      const auto& options = signature.options;
      if (!plain_fits(options.about) || !plain_fits(signature.pattern)) continue;
      if (!options.unless.empty() && plain_fits(options.unless)) continue;
      fit.signature = &signature;
      fit.general = candidate >= all.size() - symptom_signatures().size() - status_signatures().size();
      const bool of_workload = signature.fault.code.starts_with("host.") && plain_fits(terms::inside_workload);
      fit.weight = plain_fits(options.blocks_if) && !of_workload ? signature.weight : Weight::hint;
    }
  }
  return fit;
}

void Matcher::read_error(std::string_view message, Fit& fit) {
  static const auto index = index_of_errors();
  index.find(message, candidates_);
  const auto steps = chain_steps();
  for (const auto candidate : candidates_) {
    if (candidate < 2) {
      (candidate == 0 ? fit.everyday : fit.usual_at_start) = true;
    } else if (candidate - 2 < steps.size()) {
      if (fit.step == nullptr) fit.step = &steps[candidate - 2];
    } else if (fit.reason == nullptr) {
      fit.reason = &chain_reasons()[candidate - 2 - steps.size()];
    }
  }
}

std::string Matcher::completed(std::string_view message) {
  constexpr std::size_t shortest_start = 12;
  if (!message.ends_with('>') && !message.ends_with("...")) return "";
  message = message.substr(0, message.find_last_not_of(">.") + 1);
  const auto colon = message.rfind(": ");
  auto start = text::lower(message.substr(colon == std::string_view::npos ? 0 : colon + 2));
  if (start.starts_with('"')) start.erase(0, 1);
  if (start.size() < shortest_start) return "";
  const model::Fault* fault = nullptr;
  std::string rest;
  for (const auto* signature : signatures()) {
    for (const auto& words : text::split(signature->literals, '|')) {
      if (!words.starts_with(start)) continue;
      if (fault != nullptr && *fault != signature->fault) return "";
      if (std::exchange(fault, &signature->fault) == nullptr) rest = words.substr(start.size());
    }
  }
  return fault == nullptr ? "" : std::string(message) + rest;
}

std::map<std::string, std::string> Matcher::captures(const Signature& signature, std::string_view message) {
  constexpr std::size_t longest_detail = 240;
  std::map<std::string, std::string> details;
  if (signature.pattern.empty()) return details;
  make_plain(message, plain_);
  const auto& expression = compiled(signature.pattern);
  const int count = expression.NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(count));
  if (!expression.Match(plain_, 0, plain_.size(), RE2::UNANCHORED, groups.data(), count)) return details;
  for (const auto& [name, number] : expression.NamedCapturingGroups()) {
    const auto value = text::one_line(std::string(groups[static_cast<std::size_t>(number)]));
    if (value.empty()) continue;
    details[name.substr(0, name.find_last_not_of("0123456789") + 1)] = text::shorten(value, longest_detail);
  }
  return details;
}

}  // namespace drover::diagnose
