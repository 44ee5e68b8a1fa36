#include "image/tarball_index.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "image/errors.hpp"

namespace drover::image {
namespace {

constexpr std::size_t all_documents_bytes = 16 * limits::mib;
constexpr int most_member_links = 8;

std::string member_key(const Path& name) {
  return ("/" / name).lexically_normal().relative_path().string();
}

std::string blob_member(const Descriptor& blob) {
  return "blobs/" + text::replace_all(blob.digest, ":", "/");
}

// Tools name a blob "HEX.tar.gz", "HEX.json", "sha256:HEX" or "blobs/sha256/HEX".
std::string digest_in_name(const std::string& member) {
  auto name = Path(member).filename().string();
  name = name.substr(0, name.find('.'));
  if (!name.starts_with("sha256:")) name.insert(0, "sha256:");
  return is_digest(name) ? name : "";
}

// The list of images may come last, and a compressed tarball cannot be read backwards, so all JSON is kept.
Result<std::string> read_if_json(TarReader& reader, const Member& member) {
  if (member.kind != Member::Kind::file || member.size > manifest_bytes) return "";
  std::string content;
  for (std::string block(4 * limits::kib, '\0');;) {
    const auto count = reader.read(block);
    if (!count) return fail(count);
    if (*count == 0) return content;
    const std::string_view piece(block.data(), *count);
    if (content.empty() && !member.name.ends_with(".json") && !text::trim(piece).starts_with('{')) return "";
    content += piece;
  }
}

std::vector<std::string> names_of(const Descriptor& manifest) {
  std::vector<std::string> names;
  for (const auto* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    const auto found = manifest.annotations.find(key);
    // The second may be a bare tag, which says nothing of the repository.
    if (found != manifest.annotations.end() && found->second.find_first_of(":/") != std::string::npos) {
      names.push_back(found->second);
    }
  }
  return names;
}

bool any_names(const std::vector<std::string>& names, const Reference& image) {
  return std::ranges::any_of(names, [&](const std::string& name) { return parse_reference(name) == image; });
}

Failure bad_member(const std::string& name, const std::string& fault) {
  return failure(code::archive_invalid, "member " + show_name(name) + ": " + fault);
}

}  // namespace

Result<TarballIndex> TarballIndex::read(const ByteSource& tarball) {
  TarballIndex index;
  if (auto done = index.read_members(tarball).and_then([&] { return index.read_lists(); }); !done) return fail(done);
  return index;
}

Status TarballIndex::read_members(const ByteSource& tarball) {
  TarReader reader(tarball, tarball_limits);
  for (std::size_t position = 0, kept = 0;; ++position) {
    const auto next = reader.next();
    if (!next) return fail(next);
    if (!*next) return {};
    const auto& member = **next;
    auto content = read_if_json(reader, member);
    if (!content) return fail(content);
    Entry entry{.position = position, .size = member.size, .document = std::move(*content)};
    if (member.kind == Member::Kind::hard_link) entry.link = member_key(member.link);
    if (member.kind == Member::Kind::symlink) entry.link = member_key(Path(member.name).parent_path() / member.link);
    kept += member.name.size() + entry.link.size() + entry.document.size();
    if (kept > all_documents_bytes)
      return bad_member(member.name, "it is over the limit on names and manifests, which is " +
                                         text::format_bytes(all_documents_bytes));
    entries_[member_key(member.name)] = std::move(entry);
  }
}

Status TarballIndex::read_lists() {
  const std::string docker_list = "manifest.json";
  const std::string oci_list = "index.json";
  if (!entries_.contains(docker_list) && !entries_.contains(oci_list)) {
    return failure(code::archive_invalid, "it has neither manifest.json nor index.json at its top");
  }
  if (entries_.contains(docker_list)) {
    const auto list = document(docker_list).and_then(json::parse);
    if (!list) return bad_member(docker_list, list.error().message);
    if (!list->is_array()) return bad_member(docker_list, "it is not a list of images");
    saved_ = json::list_at({{"images", *list}}, "images", [](const json::Object& image) {
      return SavedImage{json::strings_at(image, "RepoTags"), json::string_at(image, "Config"),
                        json::strings_at(image, "Layers")};
    });
  }
  if (entries_.contains(oci_list)) {
    auto list = document(oci_list).and_then(parse_manifest);
    if (list) oci_ = std::move(list->parts);
    if (!list && saved_.empty()) return bad_member(oci_list, list.error().message);
  }
  return {};
}

std::vector<std::string> TarballIndex::names() const {
  std::vector<std::string> all;
  for (const auto& image : saved_) all.insert(all.end(), image.tags.begin(), image.tags.end());
  for (const auto& manifest : oci_) std::ranges::move(names_of(manifest), std::back_inserter(all));
  return all;
}

Result<std::optional<std::vector<TarballLayer>>> TarballIndex::layers_of(const Reference& image) const {
  std::vector<Descriptor> candidates;
  if (is_digest(image.version)) {
    // A digest names content, so any manifest that has it will do, and `docker save` keeps none.
    const Descriptor wanted{.digest = image.version};
    if (entries_.contains(blob_member(wanted))) candidates.push_back(wanted);
  } else {
    const auto saved = std::ranges::find_if(saved_, [&](const auto& each) { return any_names(each.tags, image); });
    if (saved != saved_.end()) return saved_layers(*saved);
    std::ranges::copy_if(oci_, std::back_inserter(candidates),
                         [&](const Descriptor& each) { return any_names(names_of(each), image); });
  }
  if (candidates.empty()) return std::nullopt;
  return oci_layers(std::move(candidates));
}

Result<const TarballIndex::Entry*> TarballIndex::find(const std::string& name) const {
  auto found = entries_.find(member_key(name));
  for (int links = 0; found != entries_.end() && links < most_member_links; ++links) {
    if (found->second.link.empty()) return &found->second;
    found = entries_.find(found->second.link);
  }
  return bad_member(name, "it is missing");
}

Result<std::string> TarballIndex::document(const std::string& name) const {
  const auto entry = find(name);
  if (!entry) return fail(entry);
  const auto& content = (*entry)->document;
  if (content.empty())
    return bad_member(name, "it is not JSON, or is larger than the limit of " + text::format_bytes(manifest_bytes));
  if (const auto digest = digest_in_name(name); !digest.empty()) {
    if (auto same = check_digest(digest, sha256_hex(content)); !same) return fail(same, "member " + show_name(name));
  }
  return content;
}

Result<TarballLayer> TarballIndex::layer_at(const std::string& name) const {
  return find(name).map([&](const Entry* entry) {
    return TarballLayer{
        .member = name, .position = entry->position, .size = entry->size, .digest = digest_in_name(name)};
  });
}

Result<std::vector<TarballLayer>> TarballIndex::saved_layers(const SavedImage& image) const {
  if (auto few = check_layer_count(image.layers.size()); !few) return fail(few);
  const auto content = document(image.config);
  if (!content) return fail(content);
  const auto config = json::parse_object(*content);
  if (!config) return bad_member(image.config, config.error().message);
  const auto diff_ids = json::strings_at(json::object_at(*config, "rootfs"), "diff_ids");
  if (diff_ids.size() != image.layers.size() || !std::ranges::all_of(diff_ids, is_digest)) {
    return bad_member(image.config, "its diff_ids are not one sha256 digest for each layer in manifest.json");
  }
  std::vector<TarballLayer> layers;
  for (const auto& name : image.layers) {
    auto layer = layer_at(name);
    if (!layer) return fail(layer);
    layer->diff_id = diff_ids[layers.size()];
    layers.push_back(std::move(*layer));
  }
  return layers;
}

Result<std::vector<TarballLayer>> TarballIndex::oci_layers(std::vector<Descriptor> candidates) const {
  Manifest manifest{.is_index = true, .parts = std::move(candidates)};
  for (int depth = 0; manifest.is_index; ++depth) {
    if (depth > deepest_index) return indexes_too_deep();
    const auto name = choose_platform(manifest.parts).map(blob_member);
    if (!name) return fail(name);
    const auto content = document(*name);
    if (!content) return fail(content);
    auto inner = parse_manifest(*content);
    if (!inner) return bad_member(*name, inner.error().message);
    manifest = std::move(*inner);
  }
  std::vector<TarballLayer> layers;
  for (const auto& part : manifest.parts) {
    auto layer = layer_at(blob_member(part));
    if (!layer) return fail(layer);
    layers.push_back(std::move(*layer));
  }
  return layers;
}

}  // namespace drover::image
