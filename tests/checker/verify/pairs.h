// Inputs and outputs written by hand, so that the verifier is tested apart from the rewriter.
#pragma once

#include "checker/verify/changes.h"
#include "checker/verify/verify.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>

namespace restep::verify {

using namespace restep::testing;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// Each object's code has the same size, so that the data behind it has the same address.
inline std::string sourceOf(const std::string &body, const KernelShape &shape) {
  auto [kernel, rest] = StringRef(body).split("---");
  return kernelSource(kernel.str(), shape) + rest.str() + R"(
    .text
    .p2alignl 11, 0xBF9F0000
    .data
    .p2align 4
    table: .long 1, 2, 3, 4
  )" + metadataSource({shape});
}

inline std::string reportOf(Bytes input, Bytes output, const Options &options = {}) {
  Result result = must(verifyObject(input, output, options));
  std::string report = nameOf(result.verdict).str();
  for (const Finding &finding : result.findings)
    report += "\n[" + nameOf(finding.check).str() + "] " + finding.message();
  return report;
}

/// An input and a correct output. After `---` comes code outside the kernel.
class Rewrite {
public:
  Rewrite(const std::string &before, std::string after, const KernelShape &shape = {},
          const std::optional<KernelShape> &grown = {})
      : input(assemble(sourceOf(before, shape))), after(std::move(after)),
        shape(grown.value_or(shape)) {
    EXPECT_EQ(with("", ""), "same");
  }

  /// The report on the output, once the first `from` in it is changed to `to`.
  std::string with(const std::string &from, const std::string &to) const {
    std::string damaged = after;
    damaged.replace(damaged.find(from), from.size(), to);
    return reportOf(input, assemble(sourceOf(damaged, shape)));
  }
  std::string declaring(const KernelShape &other) const {
    return reportOf(input, assemble(sourceOf(after, other)));
  }
  std::vector<Change> changes() const {
    return must(findChanges(input, assemble(sourceOf(after, shape)))).list;
  }

  ByteVector input;

private:
  std::string after;
  KernelShape shape;
};

inline std::string explicitAddress(const std::string &scratch) {
  return llvm::formatv(R"(
    v_mbcnt_lo_u32_b32 {0}, -1, 0
    v_lshl_add_u32 {0}, {0}, 2, m0
    v_and_b32 {0}, 0xfffff, {0}
    ds_store_b32 {0}, v1 offset:16
  )",
                       scratch);
}

} // namespace restep::verify
