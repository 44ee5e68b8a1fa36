#include "plans/rollout/rollout.hpp"

#include <algorithm>
#include <array>

#include "plans/rollout/versions.hpp"
#include "support/property.hpp"
#include "support/testing.hpp"

namespace drover::plans::rollout {
namespace {

using testing::any_below;
using Members = std::vector<Member>;

// Words such as "ec up due": its roles (e, c, w), and then how it is. With no more words it has only just enrolled.
Member member_in_words(const std::string& words) {
  const auto roles = words.substr(0, words.find(' '));
  const auto is = [&](const char* word) { return text::contains(words + " ", std::string(" ") + word + " "); };
  const bool joined = is("up") || is("down");
  const bool started = joined || is("joining");
  const auto change = !started || is("due") ? Change::restart : is("touched") ? Change::in_place : Change::none;
  return {.roles = {text::contains(roles, "e"), text::contains(roles, "c"), text::contains(roles, "w")},
          .change = is("unknown") ? Change::unknown : change,
          .online = !is("offline"),
          .started = started,
          .joined = joined,
          .in_turn = is("out"),
          .etcd_up = is("up"),
          .api_up = is("up"),
          .healthy = is("up"),
          .stalled = is("stalled")};
}

Members members_in_words(const char* list) {
  Members members;
  for (const auto& words : text::split_list(list)) members.push_back(member_in_words(words));
  return members;
}

std::string decisions_in_words(const std::vector<Decision>& decisions) {
  constexpr std::array verdicts{"stay", "found", "join", "update", "turn", ""};
  constexpr std::array reasons{"",    "paused", "roles",   "founder", "etcd",
                               "api", "server", "workers", "halted",  "quorum"};
  std::vector<std::string> words;
  words.reserve(decisions.size());
  for (const auto& [verdict, reason, on] : decisions) {
    words.push_back(std::string(verdicts[static_cast<int>(verdict)]) + reasons[static_cast<int>(reason)] +
                    (on ? "@" + std::to_string(*on) : ""));
  }
  return text::join(words, " ");
}

TEST_CASE("who goes next, and whom the others wait for") {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"w, e", "roles roles"},
      {"w, c, e, ec", "founder@2 founder@2 found founder@2"},
      {"ec offline, ec", "stay found"},
      {"ec joining offline, ec", "stay founder@0"},
      {"e up, e, c, w", "stay server@2 join api@2"},
      {"ec up, ec joining stalled, ec, w", "stay stay server@1 join"},
      {"ec up offline, ec, w", "stay etcd@0 api@0"},
      {"ec up offline, ec up, ec up, ec, w", "stay stay stay join join"},
      {"ec joining due, w", "update founder@0"},
      {"w up due, c up due, e up due", "server@2 server@2 turn"},
      {"ec up touched, ec up touched, w up touched", "update update update"},
      {"ec up, w up due, w up due, w up due", "stay turn turn workers"},
      {"ec up, w up due, w up due, w down due", "stay turn workers turn"},
      {"ec up, w down out stalled, w up due", "stay stay halted@1"},
      {"ec up, w down out offline, w up due", "stay stay halted@1"},
      {"ec up due, w down out stalled due", "halted@1 update"},
      {"ec up, w up due offline, w up due", "stay stay turn"},
      {"ec up, c up due offline, w up due", "stay stay server@1"},
      {"ec down, w up due", "stay api@0"},
      {"ec up unknown, w up due", "stay server@0"},
      {"ec up, ec joining, w up due", "stay stay turn"},
      {"ec up due, ec up due, ec down offline", "quorum@2 quorum@2 stay"},
      {"ec up due, ec up due, ec down due", "server@2 server@2 turn"},
      {"ec up out due, ec up, ec down", "quorum@2 stay stay"},
      {"ec up due, ec up, ec up, ec up, ec down", "turn stay stay stay stay"},
  };
  for (const auto& [members, expected] : cases) {
    INFO(std::string(members));
    CHECK(decisions_in_words(decide(members_in_words(members), {.worker_concurrency = 2})) == expected);
  }
}

TEST_CASE("a node joins through a server that answers, and then keeps it") {
  const auto members = members_in_words("ec up offline, e up, c up, ec, w, w up");
  const Entrances entrances(members);
  CHECK(entrances.choose(3, {}) == 1);
  CHECK(entrances.choose(4, 0) == 2);
  CHECK(entrances.choose(5, 0) == 0);
  CHECK(entrances.choose(1, {}) == 0);
  const auto alone = members_in_words("e up, c up, ec joining");
  CHECK_FALSE(Entrances(alone).choose(0, {}));
}

TEST_CASE("a cluster goes up one minor version at a time") {
  const auto verdict = [](const char* next) {
    const auto allowed = check_upgrade(testing::must(parse_kubernetes_version("v1.33.5+rke2r2")),
                                       testing::must(parse_kubernetes_version(next)));
    return allowed ? "allowed" : allowed.error().message;
  };
  for (const char* next : {"v1.33.5+rke2r2", "v1.33.10+rke2r1", "v1.34.0+rke2r1"}) CHECK(verdict(next) == "allowed");
  CHECK(verdict("v1.33.5+rke2r1") == testing::Has{"downgrade"});
  CHECK(verdict("v1.32.9+rke2r1") == testing::Has{"downgrade"});
  CHECK(verdict("v1.35.0+rke2r1") == testing::Has{"more than one minor"});
  CHECK(verdict("v1.33.5+k3s1") == testing::Has{"another distribution"});
}

// Nodes that do as they are told, each in its own time.
struct RolloutWorld {
  Members members;
  Policy policy{.worker_concurrency = 1 + any_below(3)};
  std::size_t foundings = 0;
  std::size_t turns = 0;

  RolloutWorld() {
    constexpr std::array kinds{"w", "w", "w", "w", "ec", "ec", "ecw", "e", "ew", "c", "cw"};
    for (auto left = any_below(12); left > 0; --left)
      members.push_back(member_in_words(kinds[any_below(kinds.size())]));
    if (members.empty()) members.push_back(member_in_words("w"));
  }

  void enrol_missing_roles() {
    const auto missing = missing_roles(members);
    if (missing.etcd) members.push_back(member_in_words("e"));
    if (missing.control_plane) members.push_back(member_in_words("c"));
  }

  template <typename Test>
  std::size_t count(Test test) const {
    return static_cast<std::size_t>(std::ranges::count_if(members, test));
  }
  std::size_t etcd_answering() const {
    return count([](const Member& each) { return each.roles.etcd && each.joined && each.online && each.etcd_up; });
  }
  bool api_answers() const {
    return count([](const Member& each) { return each.roles.control_plane && each.online && each.api_up; }) > 0;
  }

  void check_may_go(const Member& member, Verdict verdict) const {
    RC_ASSERT(member.online && !policy.paused);
    RC_ASSERT(count([](const Member& each) { return each.roles.etcd; }) > 0U);
    RC_ASSERT(count([](const Member& each) { return each.roles.control_plane; }) > 0U);
    if (verdict == Verdict::update) RC_ASSERT(member.change == Change::in_place || !member.joined || member.in_turn);
    if (verdict == Verdict::found) RC_ASSERT(member.roles.etcd && count(&Member::started) == 0U);
    if (verdict == Verdict::join && member.roles.server()) RC_ASSERT(etcd_answering() > 0U);
    if (verdict != Verdict::update && !member.roles.server()) RC_ASSERT(api_answers());
    if (verdict != Verdict::take_turn) return;
    RC_ASSERT(count([](const Member& each) { return each.in_turn && (each.stalled || !each.online); }) == 0U);
    const auto etcd_members = count([](const Member& each) { return each.roles.etcd && each.started; });
    if (member.roles.etcd && member.etcd_up && etcd_members >= 3) RC_ASSERT(etcd_answering() - 1 > etcd_members / 2);
    if (member.roles.etcd && member.etcd_up && etcd_members == 2) RC_ASSERT(etcd_answering() == 2U);
    if (member.roles.server()) return;
    RC_ASSERT(count([](const Member& each) {
                return each.roles.server() && each.joined && (each.in_turn || each.change == Change::restart);
              }) == 0U);
  }

  void check_may_wait(const Member& member, const Decision& decision) const {
    if (decision.reason == Reason::halted) {
      const auto& named = members.at(decision.waits_for.value());
      RC_ASSERT(named.in_turn && (named.stalled || !named.online));
    }
    if (!member.online || policy.paused || member.change == Change::none) return;
    RC_ASSERT(decision.verdict == Verdict::wait && member.change != Change::in_place);
    RC_ASSERT(!member.in_turn || decision.reason == Reason::quorum);
    RC_ASSERT(member.started || member.roles.server() || !api_answers());
  }

  // Of a node that goes and one that waits, the one that goes has the better claim.
  void check_order(std::size_t going, std::size_t waiting, const std::vector<Decision>& decisions) const {
    const auto& first = members[going];
    const auto& later = members[waiting];
    if (decisions[waiting].verdict != Verdict::wait || decisions[waiting].reason == Reason::quorum) return;
    const auto verdict = decisions[going].verdict;
    if (verdict == Verdict::found && later.roles.etcd) RC_ASSERT(going < waiting);
    if (verdict == Verdict::join && first.roles.server() && !later.started && later.roles.control_plane) {
      RC_ASSERT(first.roles.control_plane || api_answers());
    }
    if (verdict != Verdict::take_turn || !later.joined || first.roles.server() != later.roles.server()) return;
    RC_ASSERT(!first.healthy || later.healthy);
    RC_ASSERT(first.healthy != later.healthy || first.roles.etcd || !later.roles.etcd);
  }

  void check_entrance(std::size_t joining) const {
    const auto& entrance = members.at(Entrances(members).choose(joining, {}).value());
    RC_ASSERT(entrance.joined && entrance.online && entrance.healthy);
    RC_ASSERT((members[joining].roles.server() ? entrance.roles.etcd : entrance.roles.control_plane));
  }

  void hand_out_plans() {
    const auto decisions = decide(members, policy);
    for (std::size_t index = 0; index < members.size(); ++index) {
      const auto& [verdict, reason, on] = decisions[index];
      RC_ASSERT((verdict == Verdict::wait) == (reason != Reason::none));
      RC_ASSERT(on.value_or(members.size()) != index);
      if (verdict == Verdict::stay || verdict == Verdict::wait) {
        check_may_wait(members[index], decisions[index]);
        continue;
      }
      check_may_go(members[index], verdict);
      for (std::size_t other = 0; other < members.size(); ++other) check_order(index, other, decisions);
      if (verdict == Verdict::join) check_entrance(index);
    }
    for (std::size_t index = 0; index < members.size(); ++index) carry_out(members[index], decisions[index].verdict);
    RC_ASSERT(foundings <= 1U);
    RC_ASSERT(count([](const Member& each) {
                return each.roles.server() && (each.in_turn || (each.started && !each.joined));
              }) <= 1U);
    RC_ASSERT(count([](const Member& each) { return !each.roles.server() && each.in_turn; }) <=
              policy.worker_concurrency);
  }

  void carry_out(Member& member, Verdict verdict) {
    if (verdict == Verdict::stay || verdict == Verdict::wait) return;
    foundings += verdict == Verdict::found ? 1 : 0;
    turns += verdict == Verdict::take_turn ? 1 : 0;
    member.in_turn = member.in_turn || verdict == Verdict::take_turn;
    member.change = Change::none;
    member.started = true;
    member.etcd_up = member.api_up = member.healthy = member.stalled = false;
  }

  static void come_up(Member& member) {
    if (!member.started) return;
    member.joined = member.etcd_up = member.api_up = member.healthy = true;
    member.in_turn = member.stalled = false;
  }

  void change_all() {
    for (auto& member : members) member.change = Change::restart;
  }

  void something_happens() {
    auto& member = members[any_below(members.size())];
    const auto what = any_below(23);
    if (what == 0) change_all();
    if (what == 1) policy.paused = any_below(3) == 0;
    if (what == 2 || what == 3) member.online = any_below(3) != 0;
    if (what == 4) member.etcd_up = member.api_up = member.healthy = false;
    if (what == 5) member.stalled = member.started && !member.healthy;
    if (what == 6 && member.change == Change::none) member.change = Change::in_place;
    if (what == 7 || what == 8) enrol_missing_roles();
    if (what > 8) come_up(member);
  }

  void run_with_no_faults() {
    policy.paused = false;
    enrol_missing_roles();
    for (auto& member : members) member.online = true;
    for (std::size_t round = 0; round <= members.size(); ++round) {
      std::ranges::for_each(members, come_up);
      hand_out_plans();
    }
    RC_ASSERT(count([](const Member& each) { return each.healthy && each.change == Change::none; }) == members.size());
  }
};

TEST_CASE("whatever happens to the nodes, the rules hold, and the rollout ends once the faults do") {
  testing::check_property(500, [] {
    RolloutWorld world;
    for (int step = 0; step < 80; ++step) {
      world.something_happens();
      world.hand_out_plans();
    }
    world.run_with_no_faults();
    RC_ASSERT(world.foundings == 1U);
  });
}

TEST_CASE("a change that no node survives takes one server, or one batch of workers") {
  testing::check_property(500, [] {
    RolloutWorld world;
    world.run_with_no_faults();
    const bool servers_too = any_below(2) == 0;
    for (auto& member : world.members) {
      if (servers_too || !member.roles.server()) member.change = Change::restart;
    }
    for (int round = 0; round < 10; ++round) {
      world.hand_out_plans();
      auto& member = world.members[any_below(world.members.size())];
      member.stalled = member.in_turn;
    }
    RC_ASSERT(world.turns <= (servers_too ? 1 : world.policy.worker_concurrency));
    world.change_all();
    world.hand_out_plans();
    RC_ASSERT(world.count([](const Member& each) { return each.in_turn && each.change != Change::none; }) == 0U);
    world.run_with_no_faults();
  });
}

}  // namespace
}  // namespace drover::plans::rollout
