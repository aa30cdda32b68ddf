// Comgr's data objects: the real library's where there is one, and our own otherwise.

#include "frontends/comgr/boundary.h"
#include "frontends/comgr/isa_name.h"
#include "frontends/comgr/real_comgr.h"

using namespace restep;
using namespace restep::comgr;

namespace {

struct Data {
  amd_comgr_data_kind_t kind;
  ByteVector bytes;
};

Data *dataOf(amd_comgr_data_t data) { return std::bit_cast<Data *>(data.handle); }

/// Calls the real Comgr's function `name`, or else `own`.
template <typename Own, typename... Args>
amd_comgr_status_t realOr(const char *name, Own own, Args... args) {
  return guardedCall([&] {
    if (!hasRealComgr())
      return own() ? AMD_COMGR_STATUS_SUCCESS : AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;
    auto *real = reinterpret_cast<amd_comgr_status_t (*)(Args...)>(realFunction(name));
    return real ? real(args...) : AMD_COMGR_STATUS_ERROR;
  });
}

/// Comgr's way to return bytes: the size if there is no buffer, and else as many as `*size`.
bool copyOut(Bytes bytes, size_t *size, char *buffer) {
  if (!size || bytes.empty())
    return false;
  if (buffer)
    std::memcpy(buffer, bytes.data(), std::min(*size, bytes.size()));
  else
    *size = bytes.size();
  return true;
}

} // namespace

void amd_comgr_get_version(size_t *major, size_t *minor) {
  auto *real = reinterpret_cast<decltype(&amd_comgr_get_version)>(
      hasRealComgr() ? realFunction(__func__) : nullptr);
  if (real)
    return real(major, minor);
  if (major && minor)
    std::tie(*major, *minor) = std::pair(3, 4); // The first with both rewrite functions.
}

// Always our own, so that a failure to load the real library can be put into words.
amd_comgr_status_t amd_comgr_status_string(amd_comgr_status_t status, const char **text) {
  constexpr const char *names[] = {"SUCCESS", "ERROR", "INVALID_ARGUMENT", "OUT_OF_RESOURCES"};
  auto index = std::bit_cast<unsigned>(status);
  if (!text || index >= std::size(names))
    return AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;
  *text = names[index];
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_create_data(amd_comgr_data_kind_t kind, amd_comgr_data_t *data) {
  auto own = [&] {
    auto number = std::bit_cast<unsigned>(kind);
    if (!data || number == AMD_COMGR_DATA_KIND_UNDEF || number > AMD_COMGR_DATA_KIND_LAST)
      return false;
    data->handle = std::bit_cast<uint64_t>(new Data{kind});
    return true;
  };
  return realOr(__func__, own, kind, data);
}

amd_comgr_status_t amd_comgr_release_data(amd_comgr_data_t data) {
  auto own = [&] {
    delete dataOf(data);
    return data.handle != 0;
  };
  return realOr(__func__, own, data);
}

amd_comgr_status_t amd_comgr_get_data_kind(amd_comgr_data_t data, amd_comgr_data_kind_t *kind) {
  auto own = [&] {
    if (kind)
      *kind = data.handle ? dataOf(data)->kind : AMD_COMGR_DATA_KIND_UNDEF;
    return kind && data.handle;
  };
  return realOr(__func__, own, data, kind);
}

amd_comgr_status_t amd_comgr_set_data(amd_comgr_data_t data, size_t size, const char *bytes) {
  auto own = [&] {
    if (!data.handle || !size || !bytes)
      return false;
    dataOf(data)->bytes = asBytes({bytes, size}).vec();
    return true;
  };
  return realOr(__func__, own, data, size, bytes);
}

amd_comgr_status_t amd_comgr_get_data(amd_comgr_data_t data, size_t *size, char *bytes) {
  auto own = [&] { return data.handle && copyOut(dataOf(data)->bytes, size, bytes); };
  return realOr(__func__, own, data, size, bytes);
}

amd_comgr_status_t amd_comgr_get_data_isa_name(amd_comgr_data_t data, size_t *size, char *name) {
  const char *function = __func__;
  return guardedCall([&] {
    std::optional<ObjectIsa> isa;
    if (std::optional<Contents> contents = llvm::expectedToOptional(contentsOf(data)))
      if (contents->kind == AMD_COMGR_DATA_KIND_EXECUTABLE ||
          contents->kind == AMD_COMGR_DATA_KIND_RELOCATABLE)
        isa = llvm::expectedToOptional(ObjectIsa::of(contents->bytes));
    auto own = [&] { return isa && copyOut(asBytes(isa->name + '\0'), size, name); };
    // The real Comgr may be older than these processors.
    if (isa && isGfx125(isa->processor))
      return own() ? AMD_COMGR_STATUS_SUCCESS : AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;
    return realOr(function, own, data, size, name);
  });
}

Expected<Contents> comgr::contentsOf(amd_comgr_data_t data) {
  Contents contents;
  size_t size = 0;
  if (!data.handle || amd_comgr_get_data_kind(data, &contents.kind) ||
      amd_comgr_get_data(data, &size, nullptr) || size == 0)
    return badInput("the data object is null or empty");
  if (!hasRealComgr()) {
    contents.bytes = dataOf(data)->bytes;
    return contents;
  }
  contents.copy = std::make_unique_for_overwrite<uint8_t[]>(size);
  contents.bytes = {contents.copy.get(), size};
  if (amd_comgr_get_data(data, &size, reinterpret_cast<char *>(contents.copy.get())))
    return refuse("Comgr does not give out the bytes of the data object");
  return contents;
}
