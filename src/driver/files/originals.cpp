#include "driver/files/originals.h"

#include "driver/files/tree.h"
#include "formats/packages/digest.h"
#include "support/file_mapping.h"
#include "support/json.h"
#include "support/output_file.h"
#include "support/version.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <sys/file.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;
namespace json = llvm::json;

constexpr StringRef manifestName = "manifest.json", contentsName = "originals",
                    formatName = "restep-originals";
constexpr int manifestVersion = 1;

/// JSON has only Unicode, so any other path is in hexadecimal, under another key.
void writePath(json::OStream &out, StringRef key, StringRef path) {
  if (json::isUTF8(path))
    out.attribute(key, path);
  else
    out.attribute((key + "_hex").str(), llvm::toHex(path));
}

std::string readPath(const json::Object &fields, StringRef key) {
  std::string path = fields.getString(key).value_or("").str();
  if (std::optional<StringRef> hex = fields.getString((key + "_hex").str()))
    llvm::tryGetFromHex(*hex, path);
  return path;
}

void writeChange(json::OStream &out, const RecordedChange &change) {
  writePath(out, "path", change.path);
  if (!change.before.empty()) {
    out.attribute("original_sha256", change.before);
    out.attribute("mode", change.mode);
    out.attribute("modified_ns", change.modified);
  }
  if (!change.after.empty())
    out.attribute("rewritten_sha256", change.after);
  if (!change.image.empty())
    writePath(out, "image", change.image);
}

std::optional<RecordedChange> readChange(const json::Value &value) {
  const json::Object *fields = value.getAsObject();
  if (!fields)
    return std::nullopt;
  RecordedChange change{readPath(*fields, "path"),
                        fields->getString("original_sha256").value_or("").lower(),
                        fields->getString("rewritten_sha256").value_or("").lower(),
                        static_cast<uint32_t>(fields->getInteger("mode").value_or(0644)),
                        fields->getInteger("modified_ns").value_or(0),
                        readPath(*fields, "image")};
  auto isDigest = [](StringRef text) {
    return text.empty() || (text.size() == 64 && llvm::all_of(text, llvm::isHexDigit));
  };
  if (!change.path.starts_with('/') || !isDigest(change.before) || !isDigest(change.after) ||
      change.before == change.after)
    return std::nullopt;
  return change;
}

} // namespace

Error Originals::open(StringRef path, Use use) {
  folder = path;
  if (use == Use::create)
    if (std::error_code error = fs::create_directories(folder))
      return within(folder, badInput("cannot write: {0}", error.message()));
  if (!lock.open(folder, O_RDONLY | O_DIRECTORY))
    return systemError(folder, "read");
  // A file system without locks is still better than no originals.
  llvm::sys::RetryAfterSignal(-1, ::flock, lock.number, LOCK_EX);

  if (fs::exists(joinPath(folder, manifestName)))
    TRY(readManifest());
  else if (use == Use::create)
    TRY(record({}));
  else
    return within(folder, badInput("it has no {0}; give the folder that --keep-originals named",
                                   manifestName));
  // The originals may come from folders that others cannot read.
  if (use == Use::create && mkdir(pathOf("").c_str(), S_IRWXU) && errno != EEXIST)
    return systemError(pathOf(""), "write");
  return Error::success();
}

Error Originals::readManifest() {
  std::string path = joinPath(folder, manifestName);
  TRY_ASSIGN(InputFile file, InputFile::open(path));
  Expected<json::Value> value = parseJson(asText(file.bytes()));
  if (!value)
    return within(path, value.takeError());
  const json::Object *fields = value->getAsObject();
  if (!fields || fields->getString("format") != formatName || !fields->getArray("files"))
    return within(path, badInput("it is not a manifest of originals that restep wrote"));
  if (int64_t found = fields->getInteger("version").value_or(0); found != manifestVersion)
    return within(path, badInput("it has version {0}, and this restep reads version {1}", found,
                                 manifestVersion));
  for (const json::Value &each : *fields->getArray("files")) {
    std::optional<RecordedChange> change = readChange(each);
    if (!change)
      return within(path, badInput("its entry {0} is damaged", changes.size() + 1));
    changes.push_back(std::move(*change));
  }
  return Error::success();
}

std::string Originals::pathOf(StringRef digest) const {
  return joinPath(joinPath(folder, contentsName), digest);
}

Expected<std::string> Originals::keep(Bytes contents) const {
  std::string digest = packages::sha256Of(contents);
  // After a power cut, a file can have its name and not its bytes.
  std::optional<InputFile> stored = llvm::expectedToOptional(openInput(pathOf(digest)));
  if (stored && sameBytes(stored->bytes(), contents))
    return digest;
  TRY_ASSIGN(OutputFile file, OutputFile::replace(pathOf(digest), S_IRUSR));
  TRY(file.write(streamedImage(contents)));
  TRY(file.commit());
  return digest;
}

Error Originals::record(ArrayRef<RecordedChange> more) {
  llvm::append_range(changes, more);
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream, 1);
  out.object([&] {
    out.attribute("format", formatName);
    out.attribute("version", manifestVersion);
    out.attribute("restep_version", version());
    out.attributeArray("files", [&] {
      for (const RecordedChange &change : changes)
        out.object([&] { writeChange(out, change); });
    });
  });
  text += '\n';
  std::string path = joinPath(folder, manifestName);
  TRY_ASSIGN(OutputFile file, OutputFile::replace(path));
  TRY(file.write(Image::viewOf(asBytes(text))));
  TRY(file.sync());
  return file.commit();
}

bool holdsOriginals(StringRef folder) {
  if (llvm::sys::path::filename(folder.rtrim('/')) != contentsName)
    return false;
  std::string path = joinPath(folderOf(folder.rtrim('/')), manifestName);
  if (!fs::is_regular_file(path))
    return false;
  std::optional<InputFile> manifest = llvm::expectedToOptional(InputFile::open(path));
  return manifest && asText(manifest->bytes()).contains(("\"" + formatName + "\"").str());
}

} // namespace restep::driver
