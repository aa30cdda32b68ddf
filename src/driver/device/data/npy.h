// NumPy's .npy files: a magic, a Python dictionary with the type and shape, and the elements.
#pragma once

#include "driver/device/data/array.h"

namespace restep::device {

bool hasNpyName(StringRef path);

/// The result is row-major and little-endian, however the file stores it.
Expected<Array> decodeNpy(Bytes file);
/// What comes before the elements.
ByteVector npyHeader(const Layout &layout);

/// A NumPy file's array, or any other file's bytes.
Expected<Array> readArray(StringRef path);

} // namespace restep::device
