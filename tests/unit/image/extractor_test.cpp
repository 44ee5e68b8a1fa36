#include "image/extractor.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "archives.hpp"
#include "image/unpack.hpp"
#include "support/testing.hpp"

namespace drover::image {
namespace {

using namespace testing;
using Items = std::vector<TarItem>;

Status extract_layers(const std::vector<Items>& layers, const Path& destination, TarLimits bounds = {}) {
  const TempDir scratch;
  auto extractor = must(Extractor::open(destination));
  for (const auto& layer : layers) {
    TarReader reader(must(file_source(scratch.write("layer", make_tar(layer)))), bounds);
    if (auto done = extractor.extract(reader); !done) return done;
  }
  return {};
}

mode_t mode_of(const Path& path) {
  return static_cast<mode_t>(std::filesystem::status(path).permissions());
}

TEST_CASE("layers go over each other") {
  struct Case {
    std::string name;
    std::vector<Items> layers;
    std::string tree;
  };
  const Items base{file_item("d/a", "1"), file_item("d/sub/b", "2"), file_item("top", "3")};
  const std::vector<Case> cases{
      {"names are cleaned",
       {{folder_item("./"), file_item("./a", "1"), file_item("/b", "2"), file_item("x/../c", "3")}},
       "a=1 b=2 c=3"},
      {"names keep their bytes", {{file_item("gr\xc3\xbc\xc3\x9f", "1")}}, "gr\xc3\xbc\xc3\x9f=1"},
      {"an empty layer", {{file_item("a", "1")}, {}}, "a=1"},
      {"a FIFO is left out", {{{Member::Kind::other, "pipe"}}}, ""},
      {"a folder keeps what it holds",
       {base, {folder_item("d"), file_item("d/a", "9")}},
       "d/ d/a=9 d/sub/ d/sub/b=2 top=3"},
      {"a file replaces a folder", {base, {file_item("d", "9")}}, "d=9 top=3"},
      {"a folder replaces a file", {{file_item("a", "1")}, {folder_item("a"), file_item("a/b", "2")}}, "a/ a/b=2"},
      {"a whiteout", {base, {file_item(".wh.d", ""), file_item(".wh.absent", "")}}, "top=3"},
      {"a whiteout spares its own layer",
       {base, {file_item("d/new", "9"), file_item(".wh.d", "")}},
       "d/ d/new=9 top=3"},
      {"an opaque folder", {base, {file_item("d/.wh..wh..opq", ""), file_item("d/new", "9")}}, "d/ d/new=9 top=3"},
      {"an opaque marker that comes last",
       {base, {file_item("d/sub/new", "9"), file_item("d/.wh..wh..opq", "")}},
       "d/ d/sub/ d/sub/new=9 top=3"},
      {"a file comes back after a whiteout",
       {{file_item("a", "1")}, {file_item(".wh.a", "")}, {file_item("a", "2")}},
       "a=2"},
      {"a symlink inside is followed",
       {{folder_item("usr/lib"), symlink_item("x/lib", "../usr/lib"), file_item("x/lib/a", "1")}},
       "usr/ usr/lib/ usr/lib/a=1 x/ x/lib->../usr/lib"},
      {"a symlink is kept as given", {{symlink_item("sh", "/bin/busybox")}}, "sh->/bin/busybox"},
      {"replacing a file leaves its hard link",
       {{file_item("a", "1"), hard_link_item("d/b", "./a")}, {file_item("a", "2")}},
       "a=2 d/ d/b=1"},
  };
  for (const auto& each : cases) {
    CAPTURE(each.name);
    const TempDir destination;
    must(extract_layers(each.layers, destination.path()));
    CHECK(describe_tree(destination.path()) == each.tree);
  }
}

TEST_CASE("nothing outside the destination is written, linked or removed") {
  const TempDir root;
  const auto outside = root.write("outside/kept", "safe").parent_path().string();
  const std::string deep(200, 'x');
  // An empty message: the layer is accepted.
  const std::vector<std::pair<Items, std::string>> cases{
      {{file_item("../outside/kept", "x")}, "member \"../outside/kept\": the name leads out"},
      {{file_item("a/../../outside/new", "x")}, "the name leads out"},
      {{symlink_item("l", outside), file_item("l/kept", "x")}, "member \"l/kept\": the symlink \"l\""},
      {{symlink_item("l", "../outside"), file_item("l/new", "x")}, "leads out of the destination"},
      {{symlink_item("a", "."), symlink_item("b", "a/.."), file_item("b/outside/new", "x")}, "leads out"},
      {{symlink_item("l", "../outside"), file_item("l/.wh.kept", "")}, "leads out"},
      {{symlink_item("l", "../outside"), file_item("l/.wh..wh..opq", "")}, "leads out"},
      {{symlink_item("l", "../outside"), hard_link_item("h", "l/kept")}, "leads out"},
      {{hard_link_item("h", "../outside/kept")}, "leads out"},
      {{hard_link_item("h", outside + "/kept")}, "No such file"},
      {{folder_item("d"), hard_link_item("h", "d")}, "Is a directory"},
      {{file_item(".wh...", "")}, "the whiteout names no file"},
      {{symlink_item(".", outside)}, "would replace the destination"},
      {{symlink_item("a", "b"), symlink_item("b", "a"), file_item("a/c", "x")}, "Too many levels"},
      {{file_item(text::replace_all(deep, "x", "d/") + "f", "x")}, "nested too deeply"},
      {{symlink_item("l", outside + "/kept"), file_item("l", "x")}, ""},
      {{symlink_item("l", outside), folder_item("l"), file_item("l/kept", "x")}, ""},
      {{symlink_item("d/l", outside), file_item("d", "x")}, ""},
  };
  for (const auto& each : cases) {
    CAPTURE(each.first.back().name);
    must(remove_path(root / "destination"));
    must(make_directories(root / "destination"));
    const auto done = extract_layers({each.first}, root / "destination");
    if (each.second.empty()) {
      must(done);
    } else {
      CHECK(error_of(done).code == "image.archive-invalid");
      CHECK(error_of(done).message == Has{each.second});
    }
    CHECK(describe_tree(outside) == "kept=safe");
    CHECK(std::filesystem::hard_link_count(outside + "/kept") == 1);
    CHECK(must(list_directory(root.path())).size() == 2);
  }
}

TEST_CASE("members and expansion are bounded before anything is written") {
  const Items items{file_item("a", "12345"), file_item("b", "12345")};
  const TempDir too_many;
  CHECK(error_of(extract_layers({items}, too_many.path(), {.members = 1})).message ==
        "member \"b\" is over the limit on members, which is 1");
  CHECK(describe_tree(too_many.path()) == "a=12345");
  const TempDir too_large;
  CHECK(error_of(extract_layers({items}, too_large.path(), {.bytes = 9})).message == Has{"limit on the unpacked size"});
  CHECK(describe_tree(too_large.path()) == "a=12345");
  must(extract_layers({items}, TempDir().path(), {.members = 2, .bytes = 10}));
}

TEST_CASE("modes are the stock agent's, whatever the umask") {
  const TempDir destination;
  const auto before = ::umask(077);
  const auto done = extract_layers(
      {{folder_item("d"), file_item("setuid", "", 04777), file_item("none", "", 0), file_item("e/plain", "", 0666)}},
      destination.path());
  ::umask(before);
  must(done);
  for (const auto* name : {"d", "e", "setuid", "none"}) CHECK(mode_of(destination / name) == 0755);
  CHECK(mode_of(destination / "e/plain") == 0644);
}

TEST_CASE("a release unpacks in every compression, and a cut one changes nothing") {
  const auto program = noise(300'000);
  for (const auto packing : {Packing::plain, Packing::gzip, Packing::zstd, Packing::bzip2, Packing::lz4}) {
    CAPTURE(packing);
    const TempDir root;
    const auto whole = make_tar({file_item("bin/first", "new"), file_item("bin/rke2", program, 0755)}, packing);
    const auto cut = root.write("cut.tar", whole.substr(0, whole.size() * 2 / 3));
    const auto error = error_of(unpack_archive(cut, root / "empty"));
    CHECK(error.code == "image.archive-invalid");
    CHECK(error.message == Has{cut.string()});
    CHECK(describe_tree(root / "empty").empty());

    must(unpack_archive(root.write("whole.tar", whole), root / "empty"));
    CHECK((describe_tree(root / "empty") == "bin/ bin/first=new bin/rke2=" + program));
  }
}

TEST_CASE("a release is never unpacked over the host's files") {
  const TempDir root;
  root.write("local/lib/theirs", "1");
  const auto archive = root.write("a.tar", make_tar({file_item("lib/.wh.theirs", "")}));
  CHECK(error_of(unpack_archive(archive, root / "local")).message == Has{"is not empty"});
  CHECK(describe_tree(root / "local") == "lib/ lib/theirs=1");
}

TEST_CASE("what is no archive is refused") {
  const TempDir root;
  for (const auto* content : {"", "<html>Not Found</html>"}) {
    CHECK(error_of(unpack_archive(root.write("a.tar", content), root / "out")).message ==
          Has{"not a readable tar archive at its start"});
  }
  CHECK(error_of(unpack_archive(root / "absent.tar", root / "out")).os_error == ENOENT);
}

}  // namespace
}  // namespace drover::image
