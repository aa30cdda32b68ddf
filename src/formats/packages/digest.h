// The hashes by which packages and people know a file, in lower-case hexadecimal.
#pragma once

#include "support/image.h"

#include <memory>

struct SHA256state_st; // NOLINT(readability-identifier-naming)

namespace restep::packages {

/// LLVM's counts bytes in 32 bits, and a layer of a container image often has more.
class Sha256 {
public:
  Sha256();
  ~Sha256();
  Sha256(const Sha256 &) = delete;
  Sha256 &operator=(const Sha256 &) = delete;

  void update(Bytes bytes);
  std::string finish();

private:
  std::unique_ptr<SHA256state_st> state;
};

std::string sha256Of(Bytes bytes);
std::string sha256Of(const Image &image);
std::string md5Of(Bytes bytes);

} // namespace restep::packages
