// A kernel's arguments as the command line spells them, and the files behind its buffers.
#pragma once

#include "driver/device/data/array.h"
#include "driver/device/job.h"

namespace restep::device {

/// A buffer that is written to a file after the run.
struct Output {
  std::string argument; ///< "3" for the third argument, and "3.2" for its second member.
  std::string path;
  size_t buffer = 0; ///< An index into Job::buffers.
  std::optional<Layout> layout;
  bool isNpy = false;
};

/// Fills the job's arguments and buffers from words such as `in:a.npy` and `u32:7`.
Expected<std::vector<Output>> parseArguments(ArrayRef<std::string> words, Job &job);

/// No file is replaced until all are written, so a failure leaves each `inout` as it was.
Error writeOutputs(ArrayRef<Output> outputs, const Job &job);

} // namespace restep::device
