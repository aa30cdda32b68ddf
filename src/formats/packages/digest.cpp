#include "formats/packages/digest.h"

#include "support/file_mapping.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MD5.h>

// The newer interface would link all of OpenSSL, and read its configuration.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

namespace restep::packages {

Sha256::Sha256() : state(std::make_unique<SHA256_CTX>()) { SHA256_Init(state.get()); }
Sha256::~Sha256() = default;

void Sha256::update(Bytes bytes) {
  llvm::cantFail(forEachChunk(bytes, [&](Bytes chunk) {
    SHA256_Update(state.get(), chunk.data(), chunk.size());
    return Error::success();
  }));
}

std::string Sha256::finish() {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), state.get());
  return llvm::toHex(digest, /*LowerCase=*/true);
}

std::string sha256Of(Bytes bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

std::string sha256Of(const Image &image) {
  Sha256 hash;
  auto sink = [&](uint64_t, Bytes bytes) {
    hash.update(bytes);
    return Error::success();
  };
  llvm::cantFail(image.writeTo(sink, 1));
  return hash.finish();
}

std::string md5Of(Bytes bytes) { return llvm::MD5::hash(bytes).digest().str().str(); }

} // namespace restep::packages
