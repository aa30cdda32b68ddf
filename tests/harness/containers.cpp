#include "harness/containers.h"

#include "harness/toolchain.h"
#include "harness/tools.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/MathExtras.h>

#include <filesystem>

namespace restep::testing {
namespace {

using Objects = std::vector<ByteVector>;
using Words = std::vector<std::string>;

const std::string hipTarget = "hipv4-amdgcn-amd-amdhsa--";

Words joined(Words first, const Words &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ByteVector unbundle(Bytes bundle) {
  TempDir folder;
  outputOf({llvmTool("clang-offload-bundler"), "-unbundle", "-type=o",
            "-targets=" + hipTarget + "gfx1250", "-input=" + folder.write("bundle", bundle),
            "-output=" + folder.path("out")});
  return readFile(folder.path("out"));
}

Objects unbundleOne(Bytes bundle) { return {unbundle(bundle)}; }

ByteVector compressedBundle(Bytes object, unsigned version) {
  setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", std::to_string(version).c_str(), 1);
  ByteVector bundle = makeBundle(object, {"-compress"});
  unsetenv("COMPRESSED_BUNDLE_FORMAT_VERSION");
  return bundle;
}

/// Bundles start on a page.
Objects unbundleAll(Bytes bundles) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < bundles.size(); at += 4096)
    if (StringRef text = asText(bundles).substr(at);
        text.starts_with("CCOB") || text.starts_with("__CLANG_OFFLOAD_BUNDLE__"))
      starts.push_back(at);
  starts.push_back(bundles.size());
  Objects objects;
  for (size_t index = 0; index + 1 < starts.size(); ++index) {
    Bytes bundle = bundles.slice(starts[index], starts[index + 1] - starts[index]);
    // The bundler takes padding for more compressed data.
    if (asText(bundle).starts_with("CCOB"))
      bundle = bundle.take_front(load<uint64_t>(&bundle[8]));
    objects.push_back(unbundle(bundle));
  }
  return objects;
}

ByteVector concatenated(Bytes object) {
  ByteVector file = compressedBundle(object, 3), second = makeBundle(object);
  file.resize(llvm::alignTo(file.size(), 4096));
  file.insert(file.end(), second.begin(), second.end());
  return file;
}

ByteVector sectionOf(Bytes file, const std::string &name) {
  TempDir folder;
  outputOf({llvmTool("llvm-objcopy"), "--dump-section=" + name + "=" + folder.path("section"),
            folder.write("file", file), folder.path("copy")});
  return readFile(folder.path("section"));
}

Objects unpackFatbin(Bytes file) { return unbundleAll(sectionOf(file, ".hip_fatbin")); }

/// Writes a plain and a compressed translation unit, which define `first` and `second`.
Words writeUnits(const TempDir &folder, Bytes object, bool pic = true) {
  return {folder.write("first.o", makeHostObject(makeBundle(object), "first", pic)),
          folder.write("a second member with a long name.o",
                       makeHostObject(compressedBundle(object, 3), "second", pic))};
}

ByteVector linkHost(Bytes object, const Words &flags, bool pic = true) {
  TempDir folder;
  outputOf(joined(joined({llvmTool("clang"), "-o", folder.path("out")}, flags),
                  writeUnits(folder, object, pic)));
  return readFile(folder.path("out"));
}

std::string standInRuntime() { return sourcePath("tests/formats/containers/runtime.c"); }

/// The objects in the bundles that a program registers.
Objects registeredBy(Bytes program) {
  TempDir folder;
  std::filesystem::permissions(folder.write("program", program), std::filesystem::perms::owner_all);
  outputOf({"env", "SAVE_BUNDLES=" + folder.path("bundles"), folder.path("program")});
  return unbundleAll(readFile(folder.path("bundles")));
}

Objects registeredWhenLinked(Bytes file, const std::string &name) {
  TempDir folder;
  outputOf({llvmTool("clang"), "-o", folder.path("program"), standInRuntime(), "-Wl,-ufirst",
            "-Wl,-usecond", folder.write(name, file)});
  return registeredBy(readFile(folder.path("program")));
}

/// What `use` finds in the file as it is and after each strip program, and what the section holds.
Objects beforeAndAfterStrip(Bytes file, const std::function<Objects(Bytes)> &use) {
  Objects objects = unpackFatbin(file), used = use(file);
  if (used.size() != objects.size())
    throw std::runtime_error("the program did not register every bundle");
  llvm::append_range(objects, used);
  for (const std::string &strip : {std::string("strip"), llvmTool("llvm-strip")}) {
    TempDir folder;
    if (Outcome outcome = run({strip, folder.write("file", file)}); !outcome.err.empty())
      throw std::runtime_error(outcome.err);
    llvm::append_range(objects, use(readFile(folder.path("file"))));
  }
  return objects;
}

ContainerKind program(const std::string &name, const Words &flags, bool pic = true) {
  return {name,
          [=](Bytes object) { return linkHost(object, joined(flags, {standInRuntime()}), pic); },
          [](Bytes file) { return beforeAndAfterStrip(file, registeredBy); }};
}

ContainerKind library(const std::string &name, const Words &flags) {
  auto use = [](Bytes file) {
    TempDir folder;
    outputOf({llvmTool("clang"), "-o", folder.path("program"), standInRuntime(), "-rdynamic",
              "-Wl,--no-as-needed", folder.write("library.so", file)});
    return registeredBy(readFile(folder.path("program")));
  };
  return {name, [=](Bytes object) { return linkHost(object, joined(flags, {"-shared"})); },
          [=](Bytes file) { return beforeAndAfterStrip(file, use); }};
}

ByteVector staticArchive(Bytes object) {
  TempDir folder;
  outputOf(joined({llvmTool("llvm-ar"), "rc", folder.path("out.a"), folder.write("odd.txt", "odd")},
                  writeUnits(folder, object)));
  return readFile(folder.path("out.a"));
}

ByteVector offloadBinary(Bytes object) {
  TempDir folder;
  auto image = [&](Bytes bytes, const std::string &gpu) {
    return "--image=file=" + folder.write(gpu + ".o", bytes) +
           ",triple=amdgcn-amd-amdhsa,kind=hip,arch=" + gpu;
  };
  outputOf({llvmTool("llvm-offload-binary"), "-o", folder.path("out"), image(object, "gfx1250"),
            image(otherGpuObject(), "gfx942")});
  return readFile(folder.path("out"));
}

Objects unpackOffloadBinary(Bytes file) {
  TempDir folder;
  outputOf({llvmTool("llvm-offload-binary"), folder.write("in", file),
            "--image=arch=gfx1250,file=" + folder.path("out"),
            "--image=arch=gfx942,file=" + folder.path("other")});
  if (readFile(folder.path("other")) != otherGpuObject())
    throw std::runtime_error("the other GPU's object changed");
  return {readFile(folder.path("out"))};
}

ByteVector objectWithOffloadSection(Bytes object) {
  TempDir folder;
  outputOf({llvmTool("clang"), "-c", folder.write("in.c", "int first;"), "-o", folder.path("out"),
            "-Xclang", "-fembed-offload-object=" + folder.write("images", offloadBinary(object))});
  return readFile(folder.path("out"));
}

/// An OpenMP program or, with `-r`, an object for one.
ContainerKind openMp(const std::string &name, const Words &flags) {
  auto make = [=](Bytes object) {
    TempDir folder;
    for (const auto &[image, gpu] :
         {std::pair(object.vec(), "gfx1250"), {otherGpuObject(), "gfx942"}})
      outputOf({llvmTool("llvm-offload-binary"), "-o", folder.path(gpu),
                "--image=file=" + folder.write("image.o", image) + ",triple=amdgcn,arch=" + gpu});
    outputOf({llvmTool("llvm-offload-wrapper"), "--kind=openmp",
              std::string("--triple=") + LLVM_HOST_TRIPLE, "-o", folder.path("wrapper.bc"),
              folder.path("gfx942"), folder.path("gfx1250")});
    outputOf(joined(
        {llvmTool("clang"), folder.path("wrapper.bc"), standInRuntime(), "-o", folder.path("out")},
        flags));
    return readFile(folder.path("out"));
  };
  auto unpack = [=](Bytes file) {
    TempDir folder;
    std::filesystem::permissions(folder.write("program", file), std::filesystem::perms::owner_all);
    if (flags.back() == "-r")
      outputOf({llvmTool("clang"), folder.write("in.o", file), "-o", folder.path("program")});
    outputOf({"strip", folder.path("program")});
    ByteVector images = asBytes(outputOf({folder.path("program")})).vec();
    size_t other = otherGpuObject().size();
    if (Bytes(images).take_front(other) != Bytes(otherGpuObject()))
      throw std::runtime_error("the other GPU's object changed");
    return Objects{Bytes(images).drop_front(other).vec()};
  };
  return {name, make, unpack};
}

ContainerKind oldBundle(const std::string &name) {
  return {name, [=](Bytes object) { return runFormatScript(name, {makeBundle(object)}); },
          unbundleOne};
}

ContainerKind scripted(const std::string &name, const std::string &reader) {
  return {
      name, [=](Bytes object) { return runFormatScript(name, {object.vec(), otherGpuObject()}); },
      [=](Bytes file) { return Objects{runFormatScript(reader, {file.vec(), otherGpuObject()})}; }};
}

} // namespace

ByteVector otherGpuObject() {
  static const ByteVector object = [] {
    TempDir folder;
    outputOf({llvmTool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj",
              folder.write("in.s", "s_endpgm"), "-o", folder.path("out.o")});
    return link({readFile(folder.path("out.o"))});
  }();
  return object;
}

ByteVector makeBundle(Bytes object, const Words &flags, const std::string &gpu) {
  TempDir folder;
  outputOf(
      joined({llvmTool("clang-offload-bundler"), "-type=o", "-bundle-align=4096",
              "-targets=host-x86_64-unknown-linux-gnu-," + hipTarget + "gfx942," + hipTarget + gpu,
              "-input=/dev/null", "-input=" + folder.write("other", otherGpuObject()),
              "-input=" + folder.write("object", object), "-output=" + folder.path("out")},
             flags));
  return readFile(folder.path("out"));
}

ByteVector makeHostObject(Bytes bundle, const std::string &name, bool pic) {
  TempDir folder;
  std::string source =
      "extern \"C\" { __attribute__((device)) int variable_" + name + "; int " + name + "; }\n";
  outputOf({llvmTool("clang"), "-x", "hip", "--offload-host-only", "-nogpulib", "-nogpuinc", "-c",
            pic ? "-fPIC" : "-fno-pic", "-Xclang", "-fcuda-include-gpubinary", "-Xclang",
            folder.write("bundle", bundle), folder.write(name + ".hip", source), "-o",
            folder.path("out.o")});
  return readFile(folder.path("out.o"));
}

ByteVector runFormatScript(const std::string &action, const std::vector<ByteVector> &inputs) {
  TempDir folder;
  Words command = {python(), sourcePath("tests/formats/containers/formats.py"), action};
  for (const ByteVector &input : inputs)
    command.push_back(folder.write(std::to_string(command.size()), input));
  return asBytes(outputOf(command)).vec();
}

std::vector<ContainerKind> containerKinds() {
  const std::string lld = "--ld-path=" + llvmTool("ld.lld");
  auto linkedAs = [](const std::string &name) {
    return [=](Bytes file) { return registeredWhenLinked(file, name); };
  };
  return {
      {"bundle", [](Bytes object) { return makeBundle(object); }, unbundleOne},
      {"bundle_unaligned", [](Bytes object) { return makeBundle(object, {"-bundle-align=1"}); },
       unbundleOne},
      oldBundle("bundle_v1_zlib"),
      oldBundle("bundle_v1_zstd"),
      oldBundle("bundle_v2_zlib"),
      {"bundle_v2", [](Bytes object) { return compressedBundle(object, 2); }, unbundleOne},
      {"bundle_v3", [](Bytes object) { return compressedBundle(object, 3); }, unbundleOne},
      {"bundles", concatenated, unbundleAll},
      library("library_bfd", {}),
      library("library_lld", {lld}),
      program("pie_bfd", {"-pie"}),
      program("pie_lld_relr", {"-pie", lld, "-Wl,-z,pack-relative-relocs"}),
      program("executable_bfd", {"-no-pie"}, false),
      program("executable_lld", {"-no-pie", lld}, false),
      {"host_object", [](Bytes object) { return linkHost(object, {"-r"}); }, linkedAs("in.o")},
      {"archive", staticArchive, linkedAs("in.a")},
      {"offload_binary", offloadBinary, unpackOffloadBinary},
      {"offload_section", objectWithOffloadSection, unpackOffloadBinary},
      openMp("openmp_pie", {"-pie", lld}),
      openMp("openmp_executable", {"-fno-pic", "-no-pie"}),
      openMp("openmp_object", {"-r"}),
      scripted("kpack_plain", "read_kpack"),
      scripted("kpack_zstd", "read_kpack"),
      scripted("aks2", "read_aks2"),
      scripted("aks2_zip", "read_aks2_zip"),
  };
}

ContainerKind containerKind(const std::string &name) {
  for (ContainerKind &kind : containerKinds())
    if (kind.name == name)
      return kind;
  throw std::runtime_error("no container kind is named " + name);
}

} // namespace restep::testing
