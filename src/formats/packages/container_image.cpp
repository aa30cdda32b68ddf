#include "formats/packages/container_image.h"

#include "formats/packages/digest.h"
#include "formats/packages/packages.h"
#include "support/json.h"
#include "support/limits.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Path.h>

namespace restep::packages {
namespace {

namespace json = llvm::json;
using llvm::sys::path::filename;

constexpr size_t digestLength = 64;

/// Each run of exactly that many hexadecimal digits.
std::vector<StringRef> digestsIn(StringRef text) {
  auto isDigit = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); };
  std::vector<StringRef> digests;
  while (!(text = text.drop_until(isDigit)).empty()) {
    StringRef run = text.take_while(isDigit);
    if (run.size() == digestLength)
      digests.push_back(run);
    text = text.drop_front(run.size());
  }
  return digests;
}

std::optional<json::Value> parseDocument(Bytes contents) {
  StringRef text = asText(contents).take_front(64).ltrim();
  if (contents.size() > largestImageDocument || !(text.starts_with("{") || text.starts_with("[")))
    return std::nullopt;
  return llvm::expectedToOptional(parseJson(asText(contents)));
}

/// An OCI manifest's descriptors, or the paths of each image in a manifest of `docker save`.
std::vector<StringRef> layersOf(const json::Value &document) {
  std::vector<StringRef> layers;
  auto add = [&](const json::Value &holder, StringRef key) {
    const json::Object *fields = holder.getAsObject();
    const json::Array *list = fields ? fields->getArray(key) : nullptr;
    for (size_t index = 0; list && index < list->size(); ++index) {
      const json::Value &layer = (*list)[index];
      if (auto name =
              layer.getAsObject() ? layer.getAsObject()->getString("digest") : layer.getAsString())
        layers.push_back(*name);
    }
  };
  add(document, "layers");
  if (const json::Array *images = document.getAsArray())
    for (const json::Value &image : *images)
      add(image, "Layers");
  return layers;
}

bool isSignature(const ImageFile &file) {
  constexpr StringRef mediaTypes[] = {"\"application/vnd.dev.cosign.", "\"application/vnd.dsse.",
                                      "\"application/vnd.dev.sigstore.",
                                      "\"application/vnd.cncf.notary."};
  return filename(file.name) == "signature-1" ||
         (file.isDocument && llvm::any_of(mediaTypes, [&](StringRef type) {
            return asText(file.bytes).contains(type);
          }));
}

Expected<std::string> diffIdOf(Bytes layer) {
  Sha256 hash;
  TRY(forEachPlainChunk(layer, [&](Bytes plain) {
    hash.update(plain);
    return Error::success();
  }));
  return hash.finish();
}

class Updater {
public:
  explicit Updater(ArrayRef<ImageFile> files) : files(files), isDone(files.size()) {}

  Expected<ImageUpdate> run() {
    for (auto [index, file] : llvm::enumerate(files)) {
      if (file.replacement)
        TRY(within(file.name, replaceLayer(file)));
      if (file.isDocument)
        documentWith[sha256Of(file.bytes)] = index;
    }
    if (update.digests.empty())
      return update;
    if (llvm::any_of(files, isSignature))
      return refuse("a signed image cannot be rewritten; rewrite what it installs, in an image "
                    "that is built from it");
    for (auto [index, file] : llvm::enumerate(files))
      if (file.isDocument)
        TRY(updateDocument(index, 0));
    return std::move(update);
  }

private:
  Error replaceFile(const ImageFile &file, Bytes contents) {
    std::string digest = sha256Of(file.bytes);
    if (StringRef(file.name).contains("blobs/sha512/"))
      return refuse("only an image whose digests are SHA-256 can be rewritten");
    if (StringRef(file.name).contains("blobs/sha256/") && filename(file.name) != digest)
      return badInput("its digest is {0}, and not what its name says", digest);
    sizes[update.digests[digest] = sha256Of(contents)] = contents.size();
    return Error::success();
  }

  Error replaceLayer(const ImageFile &file) {
    TRY(replaceFile(file, *file.replacement));
    if (startsAsTar(file.bytes))
      return Error::success();
    TRY_ASSIGN(std::string old, diffIdOf(file.bytes));
    return diffIdOf(*file.replacement).moveInto(update.digests[old]);
  }

  Error updateDocument(size_t index, unsigned depth) {
    const ImageFile &file = files[index];
    if (isDone[index])
      return Error::success();
    isDone[index] = true;
    if (depth > limits::nesting)
      return badInput("the image's documents are nested more than {0} deep", limits::nesting);
    for (StringRef digest : digestsIn(asText(file.bytes)))
      if (auto named = documentWith.find(digest); named != documentWith.end())
        TRY(updateDocument(named->second, depth + 1));
    std::string text = update.rename(asText(file.bytes));
    if (text == asText(file.bytes))
      return Error::success();
    TRY_ASSIGN(json::Value document, parseJson(text));
    updateDescriptors(document);
    update.documents[index] = asBytes(llvm::formatv("{0}", document).str()).vec();
    return within(file.name, replaceFile(file, update.documents[index]));
  }

  void updateDescriptors(json::Value &value) const {
    if (json::Array *list = value.getAsArray())
      for (json::Value &element : *list)
        updateDescriptors(element);
    json::Object *fields = value.getAsObject();
    if (!fields)
      return;
    for (auto &[key, field] : *fields)
      updateDescriptors(field);
    auto size = sizes.find(fields->getString("digest").value_or("").split(':').second);
    if (size == sizes.end() || !fields->get("size"))
      return;
    (*fields)["size"] = size->second;
    // These are other ways to the old bytes: a copy, a download, and indices for lazy pulling.
    fields->erase("data");
    fields->erase("urls");
    if (json::Object *annotations = fields->getObject("annotations"))
      for (const auto &[key, text] : json::Object(*annotations))
        if (StringRef(key).contains("stargz") || StringRef(key).contains("zstd-chunked"))
          annotations->erase(key);
  }

  ArrayRef<ImageFile> files;
  std::vector<bool> isDone;
  llvm::StringMap<size_t> documentWith; ///< By old digest.
  llvm::StringMap<uint64_t> sizes;      ///< By new digest.
  ImageUpdate update;
};

void pairValues(const json::Value &before, const json::Value &after,
                std::map<std::string, std::string> &pairs) {
  if (before.kind() != after.kind())
    return;
  if (std::optional<StringRef> text = before.getAsString())
    for (auto [old, now] : llvm::zip(digestsIn(*text), digestsIn(*after.getAsString())))
      if (old != now)
        pairs.emplace(old, now);
  if (const json::Array *list = before.getAsArray())
    for (auto [old, now] : llvm::zip(*list, *after.getAsArray()))
      pairValues(old, now, pairs);
  if (const json::Object *fields = before.getAsObject())
    for (const auto &[key, old] : *fields)
      if (const json::Value *now = after.getAsObject()->get(key))
        pairValues(old, *now, pairs);
}

} // namespace

std::string ImageUpdate::rename(StringRef text) const {
  std::string renamed = text.str();
  for (StringRef digest : digestsIn(text))
    if (auto found = digests.find(digest); found != digests.end())
      renamed.replace(digest.data() - text.data(), digestLength, found->second);
  return renamed;
}

bool mayMarkImage(StringRef path) {
  return filename(path) == "oci-layout" || filename(path) == "manifest.json";
}

bool marksImage(Bytes contents) {
  std::optional<json::Value> document = parseDocument(contents);
  if (!document)
    return false;
  const json::Object *fields = document->getAsObject();
  if (fields && fields->get("imageLayoutVersion"))
    return true;
  return !layersOf(*document).empty() && (fields ? fields->get("schemaVersion") != nullptr
                                                 : asText(contents).contains("\"Config\""));
}

bool isImageDocument(StringRef path, Bytes contents) {
  std::optional<json::Value> document = parseDocument(contents);
  if (!document)
    return false;
  // An attestation is JSON too. It goes on naming the image that it is true of.
  const json::Object *fields = document->getAsObject();
  return filename(path) == "repositories" || !layersOf(*document).empty() ||
         (fields && (fields->get("manifests") || fields->get("rootfs")));
}

std::vector<std::string> findMissingLayers(ArrayRef<ImageFile> files, ArrayRef<std::string> names) {
  // A layer's path or digest has a digest or an ID in it, by which it is known here.
  llvm::StringSet<> known;
  for (const std::string &name : names)
    known.insert_range(digestsIn(name));
  std::vector<std::string> missing;
  for (const ImageFile &file : files)
    if (std::optional<json::Value> document = parseDocument(file.isDocument ? file.bytes : Bytes()))
      for (StringRef layer : layersOf(*document))
        for (StringRef digest : digestsIn(layer))
          if (known.insert(digest).second)
            missing.push_back(layer.str());
  return missing;
}

Expected<ImageUpdate> updateImage(ArrayRef<ImageFile> files) { return Updater(files).run(); }

std::map<std::string, std::string> pairDigests(Bytes before, Bytes after) {
  std::map<std::string, std::string> pairs;
  std::optional<json::Value> first = parseDocument(before), second = parseDocument(after);
  if (first && second)
    pairValues(*first, *second, pairs);
  return pairs;
}

} // namespace restep::packages
