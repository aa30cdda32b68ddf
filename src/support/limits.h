// The largest inputs that restep takes. Each limit is far above real use, and is checked before
// anything is allocated. docs/formats.md lists them for users.
#pragma once

#include <cstdint>

namespace restep::limits {

constexpr uint64_t mebibyte = uint64_t{1} << 20, gibibyte = uint64_t{1} << 30;

/// One gfx1250 code object. The largest known, RCCL's, has 745 MB.
constexpr uint64_t objectBytes = 4 * gibibyte - 1;
/// An input that cannot be mapped, such as a pipe.
constexpr uint64_t streamBytes = 16 * gibibyte;

/// One output buffer of `restep run`.
constexpr uint64_t bufferBytes = 4 * gibibyte;

/// One compressed entry, once unpacked.
constexpr uint64_t unpackedBytes = 16 * gibibyte;
/// All entries of a file together may unpack to this much, plus `unpackedRatio` times its size.
constexpr uint64_t unpackedAllowance = 256 * mebibyte;
constexpr uint64_t unpackedRatio = 1000;
/// A stream that has unpacked to `unpackedAllowance` plus this many times the bytes read is taken
/// for a bomb. It is half of what gzip makes of zeros.
constexpr uint64_t bombRatio = 500;
/// More of a package's member than this goes to a temporary file.
constexpr uint64_t spoolBytesInMemory = 32 * mebibyte;

/// Containers within containers. A compressed bundle in a library in an archive counts 4.
constexpr unsigned nesting = 16;
/// The entries of all containers in one file.
constexpr uint64_t entries = 1'000'000;
/// The name of an entry.
constexpr uint64_t entryNameBytes = 4096;
/// The names of all entries in one file, each with those of the containers around it.
constexpr uint64_t locationBytes = 256 * mebibyte;

/// Work on several files or entries at once stops admitting more at this many bytes of input, and
/// again at this many unpacked bytes. Anything larger runs alone.
constexpr uint64_t bytesInFlight = 512 * mebibyte;

} // namespace restep::limits
