#include "model/story.hpp"

#include "model/faults.hpp"
#include "support/testing.hpp"

namespace drover::model {
namespace {

NodeState state_after(EventBody body) {
  NodeState state;
  state.apply({.body = std::move(body)});
  return state;
}

TEST_CASE("an open finding is news again only where a person would act differently") {
  auto open = make_finding(faults::kubelet::bad_flag, "It has exited 9 times.");
  open.origin = Origin::host;
  open.confidence = Confidence::likely;
  const auto is_news_with = [&](void (*change)(Finding&)) {
    auto finding = open;
    change(finding);
    return is_news(finding, state_after(open));
  };
  CHECK(is_news(open, NodeState()));
  CHECK_FALSE(is_news_with([](Finding&) {}));
  CHECK_FALSE(is_news_with([](Finding& each) { each.evidence = {{"kubelet.log", "a later line"}}; }));
  CHECK_FALSE(is_news_with([](Finding& each) { each.summary = "It has exited 10 times."; }));
  CHECK_FALSE(is_news_with([](Finding& each) { each.summary = "It exits.", each.origin = Origin::log; }));
  CHECK(is_news_with([](Finding& each) { each.summary = "It hangs."; }));
  CHECK(is_news_with([](Finding& each) { each.steps = {{"Do something else."}}; }));
  CHECK(is_news_with([](Finding& each) { each.severity = Severity::warning; }));
  CHECK(is_news_with([](Finding& each) { each.confidence = Confidence::certain; }));

  open.caused_by = "host.disk-full";
  CHECK(describe(Event{.body = open}) ==
        "Symptom of host.disk-full: kubelet.bad-flag (likely): It has exited 9 times.");
  CHECK_FALSE(is_news_with([](Finding& each) { each.summary = "It hangs."; }));
  CHECK(is_news_with([](Finding& each) { each.caused_by.clear(); }));
}

TEST_CASE("a failing probe is news again for another reason, and not for another body") {
  const auto state = state_after(ProbeChange{"api", false, "https://a/readyz answered 500: [-]etcd failed"});
  CHECK_FALSE(is_news(ProbeChange{"api", false, "https://a/readyz answered 500: [-]rbac failed"}, state));
  CHECK(is_news(ProbeChange{"api", false, "https://a/readyz answered 401: Unauthorized"}, state));
  CHECK(is_news(ProbeChange{"api", true}, state));
  CHECK(is_news(ProbeChange{"api", false, "connecting to a: timed out"},
                state_after(ProbeChange{"api", false, "connecting to a: refused"})));
}

}  // namespace
}  // namespace drover::model
