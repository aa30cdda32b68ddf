#include "gpu.h"

#include "checker/decode/decoder.h"
#include "rewriter/rewrite.h"

#include <filesystem>

namespace restep::testing {

using emulator::Stepping;

std::string corpusFolder() {
  const char *folder = std::getenv("CORPUS");
  return folder ? folder : buildPath("corpus");
}

std::string corpusObject(const std::string &name) { return corpusFolder() + "/" + name + ".co"; }

std::vector<std::string> objectsIn(const std::string &folder) {
  std::vector<std::string> paths;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
    if (entry.path().extension() == ".co")
      paths.push_back(entry.path());
  llvm::sort(paths);
  return paths;
}

std::string aiterFolder() {
  const char *folder = std::getenv("AITER");
  return folder ? folder : "";
}

/// LLVM 22.1 hoists a bank switch over the barriers before it, and then over one instruction more,
/// which so runs with the wrong registers. This moves such switches back.
static void lowerBankSwitches(emulator::MutableBytes code) {
  mc::Decoder decoder;
  std::vector<std::pair<StringRef, uint8_t *>> all;
  mc::Instruction instruction;
  for (; !code.empty(); code = code.drop_front(instruction.size))
    if (decoder.decode(code, instruction) && instruction.mnemonic != "s_delay_alu")
      all.emplace_back(instruction.mnemonic, code.data());

  for (size_t at = std::max<size_t>(all.size(), 3) - 3; at--;) {
    size_t user = at + 2;
    while (user + 1 < all.size() && all[user].first.starts_with("s_barrier"))
      ++user;
    StringRef name = all[user].first;
    bool needsBanks = !name.starts_with("s_") || name.contains("branch") || name == "s_clause" ||
                      name == "s_wait_xcnt";
    if (all[at].first != "s_set_vgpr_msb" || all[at + 1].first.starts_with("s_") ||
        user == at + 2 || !needsBanks)
      continue;
    std::rotate(all[at].second, all[at].second + 4, all[at + 2].second);
    std::swap(all[at].first, all[at + 1].first);
  }
}

ByteVector readObject(const std::string &path) {
  ByteVector file = readFile(path);
  if (StringRef(path).contains("/triton-") && !StringRef(path).ends_with("-native.co")) {
    object::CodeObject object = must(object::CodeObject::parse(file));
    for (const object::Section &section : object.sections)
      if (section.isCode())
        lowerBankSwitches({&file[section.offset], section.size});
  }
  return file;
}

ByteVector rewritten(Bytes object) {
  rewrite::Rewritten result = must(rewrite::rewriteObject(object, {}));
  return result.output ? result.output->toBytes() : object.vec();
}

Gpu::Gpu(Bytes file, Stepping stepping)
    : object(must(object::CodeObject::parse(file))), stepping(stepping),
      module(must(device.load(file))) {}

std::vector<ByteVector> Gpu::allBuffers() {
  std::vector<ByteVector> all(buffers.size());
  llvm::transform(buffers, all.begin(),
                  [&](uint64_t address) { return download<uint8_t>(address); });
  return all;
}

emulator::RunResult Gpu::attempt(StringRef kernel, emulator::Launch launch) {
  launch.machine.stepping = stepping;
  return must(device.run(*module, kernel, launch));
}

void Gpu::runToEnd(StringRef fragment, const emulator::Launch &launch) {
  StringRef name;
  for (const object::Kernel &kernel : object.kernels)
    if (kernel.name == fragment || (name.empty() && kernel.name.contains(fragment)))
      name = kernel.name;
  emulator::RunResult result = attempt(name.empty() ? fragment : name, launch);
  if (result.fault)
    throw std::runtime_error(result.fault->failure().message());
}

void runThreeWays(const std::string &path, const std::function<void(Gpu &)> &test) {
  auto outcome = [&](const char *way, Bytes file, Stepping stepping) {
    SCOPED_TRACE(path + way);
    Gpu gpu(file, stepping);
    try {
      test(gpu);
    } catch (const std::runtime_error &error) {
      ADD_FAILURE() << error.what();
    }
    return gpu.allBuffers();
  };
  ByteVector original = readObject(path);
  std::vector<ByteVector> expected = outcome(" on B0", original, Stepping::b0);
  ByteVector mended = rewritten(original);
  EXPECT_TRUE(outcome(", rewritten, on A0", mended, Stepping::a0) == expected) << path;
  EXPECT_TRUE(outcome(", rewritten, on B0", mended, Stepping::b0) == expected) << path;
}

void expectNear(size_t count, llvm::function_ref<double(size_t)> actual,
                llvm::function_ref<double(size_t)> reference, double tolerance) {
  for (size_t index = 0; index < count; ++index) {
    double wanted = reference(index);
    ASSERT_NEAR(actual(index), wanted, tolerance * (1 + std::abs(wanted))) << "at " << index;
  }
}

} // namespace restep::testing
