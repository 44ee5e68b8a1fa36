// Config merge, against a model that works the other way round: from the last word on a key backwards.
#include <map>
#include <set>

#include <fmt/format.h>

#include "plans/rke2/kubelet_args.hpp"
#include "rke2_support.hpp"
#include "support/property.hpp"

namespace drover::plans {
namespace {

using fixtures::Strings;
using testing::any_below;

std::string any_word(const Strings& words) {
  return words[any_below(words.size())];
}

// One line of a config: "key: values", "key+: values", or "key: null" where it has none.
struct Saying {
  std::string key;
  bool adds = false;
  Strings values;
  std::string file;
};

Strings modelled_values(const std::vector<Saying>& sayings, const std::string& key) {
  Strings values;
  bool replaced = false;
  for (auto saying = sayings.rbegin(); !replaced && saying != sayings.rend(); ++saying) {
    if (saying->key != key) continue;
    values.insert(values.begin(), saying->values.begin(), saying->values.end());
    replaced = !saying->adds;
  }
  return values;
}

std::string line_for(const Saying& saying, const std::string& value) {
  return fmt::format("{}{}: {}", saying.key, saying.adds ? "+" : "", value);
}

TEST_CASE("the runtime's files merge in its order: a key replaces, and key+ adds") {
  testing::check_property(300, [] {
    std::vector<ConfigFile> files;
    std::vector<Saying> sayings;
    int number = 0;
    // In the order in which the runtime reads them, which is that of their bytes.
    for (const std::string name : {"", ".d/10-a.yaml", ".d/50-b.yaml.bak", ".d/9-c.yml", ".d/Z.YAML", ".d/a.yaml"}) {
      ConfigFile file{config_path("rke2") + name};
      for (auto lines = any_below(4); lines > 0; --lines) {
        Saying saying{any_word({"tls-san", "cni"}), any_below(3) != 0, {}, file.path};
        for (auto left = any_below(3); left > 0; --left) saying.values.push_back(fmt::format("v{}", ++number));
        const auto items = text::join(saying.values, ", ");
        file.text +=
            line_for(saying, saying.values.size() == 1 && any_below(2) == 0 ? items : "[" + items + "]") + "\n";
        if (!name.ends_with(".bak")) sayings.push_back(saying);
      }
      files.insert(files.begin() + static_cast<std::ptrdiff_t>(any_below(files.size() + 1)), file);
    }
    const auto config = merge_config(files).value();
    for (const std::string key : {"tls-san", "cni"}) RC_ASSERT(config.texts(key) == modelled_values(sayings, key));
    if (!sayings.empty()) RC_ASSERT(config.origin(sayings.back().key).file == sayings.back().file);
  });
}

// A selector as YAML, and whether it picks a node that has these labels.
std::pair<std::string, bool> any_selector(const std::set<std::string>& labels) {
  Strings expressions;
  bool picks = true;
  for (auto left = any_below(3); left > 0; --left) {
    const auto key = any_word({"tier", "zone", std::string(role_label::etcd), std::string(role_label::worker)});
    const auto test = any_word({"In", "NotIn", "Exists", "DoesNotExist"});
    const auto has = [&](const std::string& value) { return labels.contains(fmt::format("{}={}", key, value)); };
    const auto value = any_word({"true", "a"});
    const bool found = has(value) || has("b") || (!test.ends_with("In") && (has("true") || has("a")));
    picks = picks && found == (test == "In" || test == "Exists");
    const auto values = test.ends_with("In") ? fmt::format(", values: ['{}', b]", value) : "";
    expressions.push_back(fmt::format("{{key: {}, operator: {}{}}}", key, test, values));
  }
  const bool by_label = any_below(4) == 0;
  return {fmt::format("{{matchLabels: {{{}}}, matchExpressions: [{}]}}", by_label ? "tier: a" : "",
                      text::join(expressions, ", ")),
          picks && (!by_label || labels.contains("tier=a"))};
}

// Up to two arguments, in one of the spellings of docs/reference/cluster-yaml.md.
std::string any_arguments(Saying& saying) {
  std::map<std::string, std::string> flags;
  for (auto left = 1 + any_below(2); left > 0; --left) {
    const auto name = any_word({"max-pods", "v", "kube-reserved"});
    flags[name] = fmt::format(fmt::runtime(name == "kube-reserved" ? "cpu={}m,memory=1Gi" : "{}"), 1 + any_below(9));
  }
  const auto spelled = [&](const char* format, const char* between) {
    Strings items;
    for (const auto& [name, value] : flags) items.push_back(fmt::format(fmt::runtime(format), name, value));
    return text::join(items, between);
  };
  saying.values = text::split(spelled("{}={}", " "), ' ');
  return any_word({"[" + spelled("{}={}", ", ") + "]", "'[" + spelled(R"("--{}={}")", ",") + "]'",
                   "{" + spelled("{}: '{}'", ", ") + "}", "'" + spelled("--{} {}", " ") + "'",
                   '"' + spelled("{}={}", "\\n") + '"'});
}

// A layer's config as YAML. What it says is added to `sayings`.
std::string any_layer(std::vector<Saying>& sayings) {
  Strings lines;
  for (const std::string key : {"kubelet-arg", "tls-san", "airgap-extra-registry"}) {
    if (any_below(3) == 0) continue;
    Saying saying{key, any_below(3) != 0};
    std::string value = "null";
    if (any_below(6) != 0 && key == "kubelet-arg") {
      value = any_arguments(saying);
    } else if (any_below(6) != 0 && key != "kubelet-arg") {
      saying.values = {value = fmt::format("host{}.test", any_below(100))};
    }
    lines.push_back(line_for(saying, value));
    sayings.push_back(saying);
  }
  return "{" + text::join(lines, ", ") + "}";
}

TEST_CASE("a node's plan has what the layers that pick it add up to, and the last argument of a name counts") {
  testing::check_property(150, [] {
    auto node = fixtures::node_with(any_word({"worker", "etcd", "etcd,worker", "controlplane"}));
    std::set<std::string> labels;
    for (const std::string key : {"tier", "zone"}) {
      if (any_below(3) != 0) labels.insert(key + "=" + (node.labels[key] = any_word({"a", "b", "true"})));
    }
    if (node.roles.etcd) labels.insert(fmt::format("{}=true", role_label::etcd));
    if (node.roles.worker) labels.insert(fmt::format("{}=true", role_label::worker));
    // A role's label counts for nothing without the role.
    if (any_below(2) == 0) node.labels[std::string(role_label::etcd)] = any_word({"true", "a"});

    std::vector<Saying> sayings;
    std::vector<Saying> for_others;
    auto source =
        fmt::format("{}machineGlobalConfig: {}\nmachineSelectorConfig:\n", fixtures::rke2_line, any_layer(sayings));
    for (auto left = any_below(5); left > 0; --left) {
      const auto [selector, picks] = any_selector(labels);
      source +=
          fmt::format("- machineLabelSelector: {}\n  config: {}\n", selector, any_layer(picks ? sayings : for_others));
    }
    RC_LOG(source);
    const auto cluster = parse_cluster(source);
    // A server's key under a selector that picks no server is refused.
    RC_PRE(cluster || !text::contains(cluster.error().message, "tls-san"));
    const auto config = fixtures::config_in(render_plan(cluster.value(), node, fixtures::inputs_for(*cluster)).value());
    RC_ASSERT(config.texts("airgap-extra-registry") == modelled_values(sayings, "airgap-extra-registry"));
    RC_ASSERT(config.texts("tls-san") == (node.roles.server() ? modelled_values(sayings, "tls-san") : Strings()));
    const auto expected = modelled_values(sayings, "kubelet-arg");
    RC_ASSERT(config.texts("kubelet-arg") == expected);
    if (expected.empty()) return;
    const auto arguments = kubelet_args(config);
    const auto name = expected.back().substr(0, expected.back().find('='));
    RC_ASSERT(to_string(*find_kubelet_arg(arguments, name)) == expected.back());
  });
}

TEST_CASE("a value that a plan could not carry is refused with its line") {
  for (const std::string config : {R"({data-dir: "/a\0b"})", R"({kubelet-arg: '["root-dir=/a\0b"]'})"}) {
    const auto error = testing::error_of(parse_cluster(fixtures::rke2_line + ("machineGlobalConfig: " + config)));
    CHECK(error.message == testing::Has{"cluster.yaml:2: "});
    CHECK(error.message == testing::Has{"holds a NUL character"});
  }
}

}  // namespace
}  // namespace drover::plans
