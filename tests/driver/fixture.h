// A folder in which to run the real commands, and the objects that the tests put there.
#pragma once

#include "harness/containers.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>
#include <llvm/Support/JSON.h>

#include <filesystem>

namespace restep::testing {

/// Swaps two words through LDS, with one precaution and two sites that give wrong results on A0.
inline const std::string swapBody = R"(
    s_load_b64 s[2:3], s[0:1], 0
    s_wait_kmcnt 0
    v_lshlrev_b32 v0, 3, v0
    s_clause 1
    global_load_b32 v1, v0, s[2:3]
    global_load_b32 v2, v0, s[2:3] offset:4
    s_wait_loadcnt 0
    ds_store_2addr_b32 v0, v1, v2 offset0:1 offset1:2
    ds_load_2addr_b32 v[2:3], v0 offset0:2 offset1:1
    s_wait_dscnt 0
    global_store_b64 v0, v[2:3], s[2:3]
)";
inline const KernelShape swapShape{.ldsBytes = 512, .buffers = 1};

inline const ByteVector &unsafeObject() {
  static const ByteVector object = assembleKernel(swapBody, swapShape);
  return object;
}

inline const ByteVector &safeObject() {
  static const ByteVector object = assembleKernel("v_mov_b32 v0, 0");
  return object;
}

/// Nothing on A0 can say which workgroup came first.
inline const ByteVector &refusedObject() {
  static const ByteVector object =
      assembleKernel("s_barrier_signal_isfirst -3\n s_wait_kmcnt 0\n s_cselect_b32 s2, 1, 0\n"
                     "v_mov_b32 v0, s2\n global_store_b32 v0, v0, s[0:1]");
  return object;
}

class CommandTest : public ::testing::Test {
protected:
  /// Runs a shell script in the folder, with `restep` on the path.
  Outcome shell(const std::string &script) const {
    return run({"bash", "-c", "cd \"$0\" && " + script, folder.path()},
               {"PATH=" + buildPath("bin") + ":" + getenv("PATH")});
  }

  /// The standard output of a script that must end with `status`.
  std::string expect(int status, const std::string &script) const {
    Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, status) << script << "\n" << outcome.out << outcome.err;
    return outcome.out;
  }

  void write(const std::string &name, Bytes contents) const {
    std::filesystem::create_directories(std::filesystem::path(folder.path(name)).parent_path());
    folder.write(name, contents);
  }

  ByteVector read(const std::string &name) const { return readFile(folder.path(name)); }

  TempDir folder;
};

/// The value at a path such as "files/0/verdict" in a JSON document, as JSON; or "missing".
inline std::string jsonAt(const std::string &document, StringRef path) {
  llvm::json::Value root = must(llvm::json::parse(document));
  const llvm::json::Value *value = &root;
  for (; value && !path.empty(); path = path.split('/').second) {
    StringRef key = path.split('/').first;
    size_t index = 0;
    if (const llvm::json::Array *array = value->getAsArray(); array && !key.getAsInteger(10, index))
      value = index < array->size() ? &(*array)[index] : nullptr;
    else
      value = value->getAsObject() ? value->getAsObject()->get(key) : nullptr;
  }
  return value ? llvm::formatv("{0}", *value).str() : "missing";
}

} // namespace restep::testing
