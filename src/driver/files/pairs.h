// An input and its output side by side: two files, or two trees file by file.
#pragma once

#include "driver/files/image_folders.h"
#include "driver/files/kpack_pairs.h"

namespace restep::driver {

/// Fails unless both paths are directories or neither is.
Error checkComparable(StringRef input, StringRef output);

struct Pairs {
  std::string counterpartOf(StringRef name) const { return joinPath(output, names.rename(name)); }

  /// Hard links count as one file only where their counterparts are one file too.
  Tree input;
  std::string output;
  packages::ImageUpdate names; ///< The files of a container image are named after their contents.
};

/// The blind spots include images whose documents are not what they should be.
Pairs listPairs(StringRef input, StringRef output, const TreeOptions &options);

/// Fails if `input` holds gfx1250 code, which has no counterpart at `outputPath`.
Error checkMayBeMissing(const Input &input, StringRef outputPath);

/// Calls `compare(object, after)`, which returns a Result, for each gfx1250 object and its
/// counterpart. An object for another GPU must have the same bytes.
template <typename Result, typename Compare>
std::vector<Result> compareObjects(FileOutcome &file, const Input &input, Bytes output,
                                   const containers::WalkOptions &options, Compare compare) {
  Collector<Result> collector;
  auto visit = [&](const containers::FoundObject &object, Bytes after) {
    if (object.isGfx1250)
      collector.add(object, compare(object, after));
    else if (object.bytes == after)
      collector.addOtherGpu();
    else
      collector.add(object, makeError({Status::finding, "the object for another GPU changed"}));
    return Error::success();
  };
  std::vector<Result> results = collector.finish(
      file, input,
      containers::forEachObjectPair(input.bytes, output, visit, walkOptionsFor(input, options)));
  // Two trees may differ in their other files, but two that were named have to be a pair.
  if (!input.inTree && results.empty() && file.failures.empty() && input.bytes != output)
    addFailure(file,
               makeError({Status::finding, "it holds no gfx1250 code, but its bytes changed"}));
  return results;
}

/// Calls `compare(input, outputBytes, jobs)`, which returns a Report, for each pair of files.
template <typename Report, typename Compare>
Expected<Reports<Report>> compareFiles(StringRef input, StringRef output, unsigned jobs,
                                       const TreeOptions &options, Compare compare) {
  TRY(checkComparable(input, output));
  Reports<Report> reports{.isOneFile = !isDirectory(input),
                          .coverage = {.isStrict = options.strict}};
  auto comparePair = [&](StringRef first, const std::string &second, Report &report,
                         unsigned share) -> Error {
    TRY_ASSIGN(InputFile before, openInput(first));
    Input named = options.inputFor(before, report.path, !reports.isOneFile);
    if (struct stat status{}; named.inTree && stat(second.c_str(), &status) && errno == ENOENT)
      return checkMayBeMissing(named, second);
    TRY_ASSIGN(InputFile after, openInput(second));
    report = compare(named, after.bytes(), share);
    TRY(before.checkUnchanged());
    return after.checkUnchanged();
  };
  if (reports.isOneFile) {
    reportOnFile(reports, input,
                 [&](Report &report) { return comparePair(input, output.str(), report, jobs); });
  } else {
    Pairs pairs = listPairs(input, output, options);
    reportOnTree(reports, pairs.input, jobs, options,
                 [&](const TreeNode &node, Report &report, unsigned share) {
                   return comparePair(joinPath(input, node.name()),
                                      pairs.counterpartOf(node.name()), report, share);
                 });
    pairKpacks(reports);
  }
  return reports;
}

} // namespace restep::driver
