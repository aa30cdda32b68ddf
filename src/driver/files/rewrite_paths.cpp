// Rewriting on disk. A file is never changed, only replaced, so whatever stops a run, each name
// leads to a file that is wholly old or wholly new, and the next run picks up the rest.
#include "driver/files/attributes.h"
#include "driver/files/mirror.h"
#include "driver/files/paths.h"
#include "driver/files/verify.h"
#include "support/input_file.h"
#include "support/memory_gate.h"
#include "support/output_file.h"

#include <llvm/Support/FileSystem.h>

#include <unistd.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

/// One file on its way from input to output.
class FileJob {
public:
  FileJob(const RewriteRequest &request, Options options, unsigned jobs, FileReport &report)
      : request(request), options(std::move(options)), report(report) {
    this->options.rewrite.jobs = jobs;
  }

  /// To a path that the user gave.
  Error toFile() {
    struct stat status{};
    bool hasMode = !stat(request.input.c_str(), &status) && S_ISREG(status.st_mode);
    TRY_ASSIGN(input, InputFile::open(request.input, options.rewrite.jobs));
    TRY_ASSIGN(OutputFile file,
               OutputFile::create(*request.output, hasMode ? status.st_mode & ACCESSPERMS : 0666));
    if (!rewrite(/*inTree=*/false))
      return Error::success();
    TRY(write(file));
    return commit(file);
  }

  /// `sources` are the hard links to one file, and `targets` their places in the copy.
  Error toCopy(const TreeNode &node, ArrayRef<std::string> sources, ArrayRef<std::string> targets) {
    TRY_ASSIGN(input, InputFile::open(sources[0], options.rewrite.jobs));
    if (!node.excluded && !rewrite(/*inTree=*/true))
      return Error::success();
    TRY_ASSIGN(OutputFile file, OutputFile::replace(targets[0], S_IRUSR | S_IWUSR));
    TRY(write(file));
    for (const std::string &lost : copyAttributes(sources[0], node.status, file.descriptor()))
      if (lost != "owner") // As with `cp -a`, a copy may belong to whoever makes it.
        warnLost(lost);
    // Python's caches, for one, go by the time of their source.
    if (!output)
      copyTimes(node.status, file.descriptor());
    TRY(commit(file));
    return linkTheRest(targets);
  }

  /// `paths` are hard links to one file.
  Error inPlace(const struct stat &status, ArrayRef<std::string> paths, bool inTree) {
    TRY_ASSIGN(input, InputFile::open(paths[0], options.rewrite.jobs));
    if (!rewrite(inTree) || !output)
      return Error::success();
    TRY_ASSIGN(OutputFile file, OutputFile::replace(paths[0], S_IRUSR | S_IWUSR));
    TRY(write(file));
    for (const std::string &lost : copyAttributes(paths[0], status, file.descriptor()))
      warnLost(lost);
    warnOfOtherLinks(status, paths);
    if (!request.backupSuffix.empty())
      for (const std::string &path : paths)
        TRY(keepBackup(path, status));
    TRY(commit(file));
    return linkTheRest(paths);
  }

private:
  /// False after a failure, which is in the report.
  bool rewrite(bool inTree) {
    RewrittenFile result = rewriteBytes({input.bytes(), report.path, inTree}, options);
    report = std::move(result.report);
    output = std::move(result.output);
    // That is only true once the file has its name.
    report.rewritten = false;
    if (output && request.verify)
      verifyOutput();
    return report.failures.empty();
  }

  void verifyOutput() {
    ByteVector bytes = output->toBytes(options.rewrite.jobs);
    output.reset();
    VerifiedFile verified = verifyBytes({input.bytes(), report.path}, bytes,
                                        {options.rewrite.e5m3, options.rewrite.jobs}, options.gate);
    llvm::append_range(report.failures, verified.failures);
    for (const VerifiedObject &object : verified.objects)
      if (object.result.verdict != verify::Verdict::same)
        addFailure(report, failureOf(object));
    report.verified = report.failures.empty();
    output.emplace(std::move(bytes));
  }

  static Error failureOf(const VerifiedObject &object) {
    const verify::Result &result = object.result;
    const verify::Finding &finding =
        *llvm::find_if(result.findings,
                       [&](const verify::Finding &each) { return each.verdict == result.verdict; });
    bool differs = result.verdict == verify::Verdict::differs;
    return makeError({statusOf(result.verdict),
                      (differs ? "not written, since the verifier found a difference: "
                               : "not written, since the verifier could not decide: ") +
                          finding.cause,
                      finding.place, object.location});
  }

  Error write(OutputFile &file) const {
    if (request.output)
      file.reserve(output ? output->size() : input.bytes().size());
    return output ? file.write(*output, options.rewrite.jobs)
                  : file.write(Image::viewOf(input.bytes()));
  }

  Error commit(OutputFile &file) {
    TRY(input.checkUnchanged());
    TRY(file.commit());
    report.rewritten = output.has_value();
    return Error::success();
  }

  static Error linkTheRest(ArrayRef<std::string> paths) {
    for (const std::string &path : paths.drop_front())
      TRY(replaceWithHardLink(path, paths[0]));
    return Error::success();
  }

  void warnLost(const std::string &what) {
    report.warnings.push_back("its " + what + " could not be kept");
  }

  void warnOfOtherLinks(const struct stat &status, ArrayRef<std::string> paths) {
    uint64_t known = paths.size();
    // A run that was stopped may have made the backup already.
    for (const std::string &path : paths)
      known += !request.backupSuffix.empty() && fs::equivalent(path, path + request.backupSuffix);
    if (status.st_nlink > known)
      report.warnings.push_back(llvm::formatv(
          "{0} other hard link{1} will keep the old bytes; "
          "look for inode {2} with 'find -inum', and rewrite that too",
          status.st_nlink - known, status.st_nlink - known > 1 ? "s" : "", status.st_ino));
  }

  /// The backup is the old file itself, under a second name.
  Error keepBackup(const std::string &path, const struct stat &status) const {
    std::string backup = path + request.backupSuffix;
    if (!link(path.c_str(), backup.c_str()))
      return Error::success();
    if (errno == EEXIST) {
      if (fs::is_regular_file(backup) && !fs::is_symlink_file(backup)) {
        TRY_ASSIGN(InputFile existing, InputFile::open(backup));
        if (existing.bytes() == input.bytes())
          return Error::success();
      }
      return within(backup, badInput("a different backup is already there; "
                                     "remove it, or choose another --backup suffix"));
    }
    // Some file systems have no hard links.
    TRY_ASSIGN(OutputFile file, OutputFile::replace(backup, S_IRUSR | S_IWUSR));
    TRY(file.write(Image::viewOf(input.bytes())));
    copyAttributes(path, status, file.descriptor());
    copyTimes(status, file.descriptor());
    return file.commit();
  }

  const RewriteRequest &request;
  Options options;
  FileReport &report;
  InputFile input;
  std::optional<Image> output;
};

std::vector<std::string> pathsOf(const TreeNode &node, StringRef root) {
  std::vector<std::string> paths;
  paths.reserve(node.names.size());
  for (const std::string &name : node.names)
    paths.push_back(joinPath(root, name));
  return paths;
}

Error rewriteOneFile(RewriteRequest request, const Options &options, FileReport &report) {
  if (request.output == request.input && request.input != "-")
    request.output.reset();
  FileJob job(request, options, options.rewrite.jobs, report);
  if (request.output)
    return job.toFile();
  if (request.input == "-")
    return badInput("standard input cannot be rewritten in place; use -o");

  // The user named the link, so it is followed, and stays a link.
  llvm::SmallString<256> path(request.input);
  struct stat status{};
  if ((fs::is_symlink_file(path) && fs::real_path(request.input, path)) ||
      stat(path.c_str(), &status))
    return systemError(request.input, "read");
  if (!S_ISREG(status.st_mode))
    return within(request.input, badInput("only a regular file can be rewritten in place; use -o"));
  return job.inPlace(status, {path.str().str()}, /*inTree=*/false);
}

/// A suffix such as `.1` also ends the names of real libraries, so a file that has it, and is the
/// backup of no other, is not passed over in silence.
void leaveOutBackups(Tree &tree, StringRef suffix) {
  auto isBackup = [&](StringRef name) {
    if (!name.ends_with(suffix))
      return false;
    std::string path = tree.pathOf(name);
    if (fs::get_file_type(StringRef(path).drop_back(suffix.size()), /*Follow=*/false) !=
        fs::file_type::regular_file)
      tree.blindSpots.push_back(
          {.path = path,
           .unexamined = {{"", "it has the --backup suffix, but is no file's backup; "
                               "choose another suffix"}}});
    return true;
  };
  for (TreeNode &file : tree.files)
    llvm::erase_if(file.names, isBackup);
  llvm::erase_if(tree.files, [](const TreeNode &file) { return file.names.empty(); });
}

Error rewriteTree(const RewriteRequest &request, Options options, const TreeOptions &treeOptions,
                  Reports<FileReport> &reports) {
  if (request.output == "-")
    return within(request.input, badInput("a directory cannot go to standard output"));
  Tree tree = Tree::list(request.input, treeOptions.excludes, request.output.has_value());
  if (request.output) {
    TRY(beginMirror(tree, *request.output));
    llvm::append_range(tree.blindSpots, findLinksBack(tree, *request.output));
  } else {
    for (const std::string &leftover : tree.leftovers)
      unlink(leftover.c_str());
  }
  if (!request.backupSuffix.empty())
    leaveOutBackups(tree, request.backupSuffix);

  MemoryGate gate;
  options.gate = &gate;
  reportOnTree(reports, tree, options.rewrite.jobs, treeOptions,
               [&](const TreeNode &node, FileReport &report, unsigned jobs) {
                 FileJob job(request, options, jobs, report);
                 std::vector<std::string> paths = pathsOf(node, tree.root);
                 return request.output ? job.toCopy(node, paths, pathsOf(node, *request.output))
                                       : job.inPlace(node.status, paths, /*inTree=*/true);
               });
  if (request.output)
    finishMirror(tree, *request.output);
  return Error::success();
}

} // namespace

Expected<Reports<FileReport>> rewritePath(const RewriteRequest &request, const Options &options,
                                          const TreeOptions &treeOptions) {
  Reports<FileReport> reports{.isOneFile = !isDirectory(request.input)};
  if (reports.isOneFile)
    reportOnFile(reports, request.input,
                 [&](FileReport &report) { return rewriteOneFile(request, options, report); });
  else
    TRY(rewriteTree(request, options, treeOptions, reports));
  return reports;
}

} // namespace restep::driver
