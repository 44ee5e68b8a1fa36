// What only a caller in the same process can see: progress, cancellation, and the cache. Real registries and tools are
// in the end-to-end tests.
#include "image/stage.hpp"

#include <fmt/format.h>

#include "archives.hpp"
#include "base/crypto.hpp"
#include "image/blob_cache.hpp"
#include "net/http_server.hpp"
#include "support/testing.hpp"

namespace drover::image {
namespace {

using namespace testing;

// Serves one image with these layers. The answer for the layer `stalls_at` never comes.
struct Staging {
  TempDir root;
  std::vector<std::string> layers;
  std::string stalls_at;
  Signal stalled;
  int layer_requests = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> told;
  std::optional<Result<std::string>> outcome;

  Task<net::ServerResponse> answer(const net::ServerRequest& request) {
    std::vector<std::string> listed;
    for (const auto& layer : layers) {
      listed.push_back(fmt::format(R"({{"digest":"sha256:{}","size":{}}})", sha256_hex(layer), layer.size()));
      if (!request.path.ends_with(sha256_hex(layer))) continue;
      ++layer_requests;
      if (layer == stalls_at) {
        stalled.notify();
        co_await sleep_for(1h);
      }
      co_return net::ServerResponse{.body = layer};
    }
    co_return net::ServerResponse{.body = R"({"layers":[)" + text::join(listed, ",") + "]}"};
  }

  Task<> stage(std::string name) {
    const Sources sources{.images_directory = root / "images", .cache_directory = root / "cache"};
    const Progress progress = [this](std::uint64_t done, std::uint64_t total) { told.emplace_back(done, total); };
    outcome = co_await stage_image(name, root / "out", sources, progress);
  }

  Task<> stage_until_stalled(std::string name) { co_await race(stalled.wait(), stage(std::move(name))); }

  // Without a name, the image is the one that is served here.
  void run(std::string name = "") {
    outcome.reset();
    must(remove_path(root / "out"));
    must(make_directories(root / "out"));
    auto server = must(net::HttpServer::listen("127.0.0.1:0"));
    if (name.empty()) name = fmt::format("127.0.0.1:{}/app:1", server.port());
    const auto handler = [this](const net::ServerRequest& request) { return answer(request); };
    run_to_end(race(server.serve(handler), stage_until_stalled(name)));
  }

  Path cached(const std::string& layer) const { return root / ("cache/blobs-v1/sha256-" + sha256_hex(layer)); }
};

// Nothing listens on port 1.
constexpr auto saved_name = "127.0.0.1:1/app:1";

std::vector<TarItem> saved_image(const std::vector<std::string>& names, const std::vector<std::string>& layers) {
  std::vector<std::string> diff_ids;
  diff_ids.reserve(layers.size());
  for (const auto& layer : layers) diff_ids.push_back("sha256:" + sha256_hex(layer));
  return {file_item("config.json", fmt::format(R"({{"rootfs":{{"diff_ids":["{}"]}}}})", text::join(diff_ids, "\",\""))),
          file_item("manifest.json", fmt::format(R"([{{"Config":"config.json","RepoTags":["{}"],"Layers":["{}"]}}])",
                                                 saved_name, text::join(names, "\",\"")))};
}

TEST_CASE("a cancelled pull leaves nothing, and the next fetches only what is missing") {
  Staging staging;
  staging.layers = {make_tar({file_item("a", "1")}, Packing::gzip), make_tar({file_item("b", "2")}, Packing::zstd)};
  staging.stalls_at = staging.layers[1];
  staging.run();
  CHECK(!staging.outcome.has_value());
  CHECK(describe_tree(staging.root / "out").empty());

  staging.stalls_at.clear();
  staging.run();
  must(*staging.outcome);
  CHECK(describe_tree(staging.root / "out") == "a=1 b=2");
  CHECK(staging.layer_requests == 3);
  const std::uint64_t total = staging.layers[0].size() + staging.layers[1].size();
  CHECK(staging.told.back() == std::pair(total, total));
}

TEST_CASE("whatever is wrong with a cached layer, the pull mends it") {
  const auto layer = make_tar({file_item("a", noise(700'000))});
  const std::vector<std::pair<std::string, int>> cases{{layer, 0},
                                                       {layer.substr(0, 600'000), 1},
                                                       {std::string(600'000, 'x'), 2},
                                                       {std::string(layer.size(), 'x'), 1},
                                                       {layer + "x", 1}};
  for (const auto& [left, requests] : cases) {
    Staging staging;
    staging.layers = {layer};
    must(write_file(staging.cached(layer), left));
    staging.run();
    must(*staging.outcome);
    CHECK(staging.layer_requests == requests);
    CHECK(must(sha256_of_file(staging.cached(layer))) == sha256_hex(layer));
    CHECK(std::filesystem::file_size(staging.root / "out/a") == 700'000);
  }
}

TEST_CASE("the cache sheds what was used longest ago, and never what is needed") {
  const TempDir root;
  const auto cache = must(run_to_end(BlobCache::lock(root.path())));
  auto time = std::filesystem::file_time_type::clock::now() - 1h;
  for (const std::string name : {"needed", "old", "used", "new"}) {
    std::filesystem::last_write_time(root.write("blobs-v1/sha256-" + name, "1234"), time += 1min);
  }
  CHECK(must(cache.open({.digest = "sha256:used"}, Meter()))->size() == 4);
  must(cache.trim({{.digest = "sha256:needed", .size = 6}}, 13));
  CHECK(describe_tree(root / "blobs-v1") == "sha256-needed=1234 sha256-used=1234");
  must(cache.trim({}, 3));
  CHECK(describe_tree(root / "blobs-v1").empty());
}

TEST_CASE("a tarball's layers may be links, and lie in any order") {
  const auto lower = make_tar({file_item("a", "1"), file_item("b", "1")});
  const auto upper = make_tar({file_item("a", "2")});
  auto items = saved_image({"one/layer.tar", "hard.tar"}, {lower, upper});
  items.insert(items.end(), {file_item("./upper.tar", upper), file_item("lower.tar", lower),
                             symlink_item("one/layer.tar", "../lower.tar"), hard_link_item("hard.tar", "upper.tar")});
  Staging staging;
  staging.root.write("images/.hidden.tar", "not looked at");
  staging.root.write("images/notes.txt", "not looked at");
  const auto tarball = staging.root.write("images/sub/APP.TGZ", make_tar(items, Packing::gzip));
  staging.run(saved_name);
  CHECK(must(*staging.outcome) == tarball.string());
  CHECK(describe_tree(staging.root / "out") == "a=2 b=1");
  CHECK(staging.told.back().first == lower.size() + upper.size());
}

TEST_CASE("a bad tarball leaves nothing, and is named with the place") {
  const auto layer = make_tar({file_item("a", "1")});
  const auto escaping = make_tar({file_item("a", "1"), file_item("../b", "2")});
  const auto with = [](std::vector<TarItem> items, const std::string& content) {
    items.push_back(file_item("l.tar", content));
    return items;
  };
  struct Case {
    std::vector<TarItem> items;
    std::string code;
    std::string message;
  };
  const std::vector<Case> cases{
      {with(saved_image({"l.tar"}, {"other"}), layer), "digest-mismatch",
       "layer \"l.tar\": its content has the digest"},
      {with(saved_image({"l.tar"}, {escaping}), escaping), "archive-invalid", "layer \"l.tar\": member \"../b\""},
      {with(saved_image({"l.tar"}, {layer, layer}), layer), "archive-invalid", "member \"config.json\": its diff_ids"},
      {saved_image({"l.tar"}, {layer}), "archive-invalid", "member \"l.tar\": it is missing"},
      {{file_item("manifest.json", "[\n{,")}, "archive-invalid", "member \"manifest.json\": line 2"},
      {{file_item("run.sh", "")}, "archive-invalid", "it has neither manifest.json nor index.json"},
  };
  for (const auto& each : cases) {
    Staging staging;
    const auto tarball = staging.root.write("images/app.tar", make_tar(each.items));
    staging.run(saved_name);
    CHECK(error_of(*staging.outcome).code == "image." + each.code);
    CHECK(error_of(*staging.outcome).message == Has{tarball.string() + ": " + each.message});
    CHECK(describe_tree(staging.root / "out").empty());
  }
}

TEST_CASE("a destination that holds files is refused, not emptied") {
  Staging staging;
  staging.root.write("out/theirs", "1");
  run_to_end(staging.stage(saved_name));
  CHECK(error_of(*staging.outcome).message == Has{"is not empty"});
  CHECK(describe_tree(staging.root / "out") == "theirs=1");
}

}  // namespace
}  // namespace drover::image
