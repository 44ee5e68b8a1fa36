// The files of a host: this one's, or a copy of another's under a folder. Paths are always as that host spells them.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"
#include "diagnose/facts.hpp"

namespace drover::diagnose {

class Tree {
 public:
  // What exists and cannot be read is added to `unchecked`, which must outlive the tree. No root means this host.
  explicit Tree(std::vector<Unchecked>& unchecked, Path root = {}) : unchecked_(&unchecked), root_(std::move(root)) {}

  bool live() const { return root_.empty(); }
  // Where the file is on this machine. Symlinks in a copy are followed inside the copy.
  Path locate(const Path& path) const;

  // Only a regular file, so that a pipe or a device hangs nothing. No descriptor where there is no such file.
  Fd open(const Path& path) const;
  // Empty where there is no such file.
  std::string read(const Path& path) const;
  std::vector<Path> list(const Path& folder) const;
  bool exists(const Path& path) const;
  // Zero where there is no such file.
  TimePoint modified(const Path& path) const;

  void note_unchecked(std::string what, std::string why) const;

 private:
  std::vector<Unchecked>* unchecked_;
  Path root_;
};

}  // namespace drover::diagnose
