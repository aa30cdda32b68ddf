// Rewriting on disk. A file is never changed, only replaced, so whatever stops a run, each name
// leads to a file that is wholly old or wholly new, and the next run picks up the rest.
#include "driver/files/backups.h"
#include "driver/files/companions.h"
#include "driver/files/image_folders.h"
#include "driver/files/in_place.h"
#include "driver/files/kpack_pairs.h"
#include "driver/files/mirror.h"
#include "driver/files/verify.h"
#include "support/memory_gate.h"
#include "support/spool.h"

#include <llvm/Support/FileSystem.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

/// Reads one file and works out its new contents.
class FileJob {
public:
  FileJob(const RewriteRequest &request, Options options, NewFile &file, FileReport &report)
      : request(request), options(std::move(options)), file(file), report(report) {}

  /// What is wrong with the file's contents goes to the report.
  Error run(const TreeOptions &treeOptions, bool inTree) {
    TRY_ASSIGN(file.input, openInput(file.sources[0], options.rewrite.jobs));
    const Input input = treeOptions.inputFor(file.input, report.path, inTree);
    RewrittenFile result = rewriteBytes(input, options);
    report = std::move(result.report);
    file.contents = std::move(result.output);
    // That is only true once the file is written.
    report.rewritten = false;
    if (file.contents)
      addFailure(report, checkCompanions(file.sources[0], input.bytes, inTree || !request.output));
    else if (!inTree)
      noteDatabaseLog(file.sources[0], input.bytes, report);
    if (file.contents && report.failures.empty() && request.solver)
      return verifyOutput(input);
    return Error::success();
  }

private:
  Error verifyOutput(Input input) {
    TRY_ASSIGN(std::shared_ptr<Spool> written, Spool::of(*file.contents));
    file.contents.reset();
    input.wantsHash = false;
    VerifiedFile verified =
        verifyBytes(input, written->bytes(),
                    {options.rewrite.e5m3, options.rewrite.jobs, request.solver}, options.gate);
    llvm::append_range(report.failures, verified.failures);
    for (const VerifiedObject &object : verified.objects)
      if (object.result.verdict != verify::Verdict::same)
        addFailure(report, failureOf(object));
    report.verified = report.failures.empty() ? Verified::fully : Verified::no;
    file.contents = imageOf(written);
    return Error::success();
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

  const RewriteRequest &request;
  Options options;
  NewFile &file;
  FileReport &report;
};

/// A suffix such as `.1` also ends the names of real libraries, so a file that has it, and is the
/// backup of no other, is not passed over in silence.
void leaveOutBackups(Tree &tree, StringRef suffix) {
  auto hasSuffix = [&](StringRef name) {
    if (!name.ends_with(suffix))
      return false;
    std::string path = tree.pathOf(name);
    if (fs::get_file_type(StringRef(path).drop_back(suffix.size()), /*Follow=*/false) !=
        fs::file_type::regular_file)
      tree.blindSpots.push_back(
          {.path = path,
           .unexamined = {{"", "it has the --backup suffix, but is no file's backup; "
                               "choose another suffix"}}});
    else
      tree.backups.push_back(path);
    return true;
  };
  for (TreeNode &file : tree.files)
    llvm::erase_if(file.names, hasSuffix);
  llvm::erase_if(tree.files, [](const TreeNode &file) { return file.names.empty(); });
}

class Rewriter {
public:
  Rewriter(RewriteRequest request, Options options, const TreeOptions &treeOptions)
      : request(std::move(request)), options(std::move(options)), treeOptions(treeOptions) {
    this->options.gate = &gate;
  }

  Expected<Reports<FileReport>> run() {
    reports.isOneFile = !isDirectory(request.input);
    reports.coverage.isStrict = treeOptions.strict;
    if (reports.isOneFile && request.output == request.input && request.input != "-")
      request.output.reset();
    TRY(inPlace.open(request));
    if (reports.isOneFile)
      reportOnFile(reports, request.input, [&](FileReport &report) { return rewriteOne(report); });
    else
      TRY(rewriteTree());
    inPlace.finish(reports);
    pairKpacks(reports);
    return std::move(reports);
  }

private:
  Error read(NewFile &file, FileReport &report, unsigned jobs) const {
    Options shared = options;
    shared.rewrite.jobs = jobs;
    return FileJob(request, std::move(shared), file, report).run(treeOptions, !reports.isOneFile);
  }

  Error rewriteOne(FileReport &report) {
    const unsigned jobs = options.rewrite.jobs;
    NewFile file{{request.input}};
    bool isRegular = !stat(request.input.c_str(), &file.status) && S_ISREG(file.status.st_mode);
    // To a path that the user gave, which had better fail before the work than after it.
    std::optional<OutputFile> output;
    if (request.output && (request.input == "-" || fs::exists(request.input)))
      TRY(OutputFile::create(*request.output, isRegular ? file.status.st_mode & ACCESSPERMS : 0666)
              .moveInto(output));
    if (!request.output)
      TRY(prepareInPlace(file, isRegular));
    TRY(read(file, report, jobs));
    pairKpacks(reports);
    if (std::optional<Failure> failure = reports.strictFailure())
      addFailure(report, makeError(*failure));
    if (!report.failures.empty())
      return Error::success();
    if (output)
      return writeTo(*output, file, report);
    if (file.contents && isBackup(request.input))
      return within(request.input, refuse("it is a backup, and may be the only original; use -o"));
    if (file.contents && StringRef(folderOf(realPath(request.input))).ends_with("/blobs/sha256"))
      return within(request.input, refuse("it is named after its digest; rewrite the folder of "
                                          "the whole image"));
    return write(file, report, jobs);
  }

  Error prepareInPlace(NewFile &file, bool isRegular) const {
    if (request.input == "-")
      return badInput("standard input cannot be rewritten in place; use -o");
    if (access(request.input.c_str(), F_OK))
      return systemError(request.input, "read");
    if (!isRegular)
      return within(request.input,
                    badInput("only a regular file can be rewritten in place; use -o"));
    // The user named the link, so it is followed, and stays a link.
    if (fs::is_symlink_file(request.input))
      file.sources = {realPath(request.input)};
    file.targets = file.sources;
    return Error::success();
  }

  Error writeTo(OutputFile &output, const NewFile &file, FileReport &report) const {
    TRY(writeNew(output, file, options.rewrite.jobs));
    if (fs::equivalent(request.input, *request.output))
      TRY(output.sync());
    TRY(file.input.checkUnchanged());
    TRY(output.commit());
    report.rewritten = file.contents.has_value();
    return Error::success();
  }

  Error write(const NewFile &file, FileReport &report, unsigned jobs) {
    if (request.output)
      TRY(copyFile(file, jobs, report.warnings));
    else if (file.contents)
      TRY(inPlace.replace(file, {report.path}, jobs, report.warnings));
    report.rewritten = file.contents.has_value();
    return Error::success();
  }

  Error rewriteTree() {
    if (request.output == "-")
      return within(request.input, badInput("a directory cannot go to standard output"));
    Tree tree =
        Tree::list(request.input, treeOptions, {.keepExcluded = request.output.has_value()});
    noteMissingLayers(tree);
    if (request.output)
      TRY(beginMirror(tree, *request.output, request.deleteExtra));
    else
      tidy(tree);
    if (!request.backupSuffix.empty())
      leaveOutBackups(tree, request.backupSuffix);

    for (const std::string &folder : findImageFolders(tree))
      rewriteImage(takeFilesBelow(tree, folder), folder, tree.others);
    reportOnTree(reports, tree, options.rewrite.jobs, treeOptions,
                 [&](const TreeNode &node, FileReport &report, unsigned jobs) -> Error {
                   NewFile file = fileFor(node);
                   attempt(report, [&]() -> Error {
                     TRY(readNode(node, file, report, jobs));
                     return report.failures.empty() ? write(file, report, jobs) : Error::success();
                   });
                   if (!report.failures.empty())
                     removeFromCopy(node);
                   return Error::success();
                 });
    std::ranges::sort(reports.files, {}, &FileReport::path);
    if (request.output)
      finishMirror(tree, *request.output);
    return Error::success();
  }

  static void tidy(const Tree &tree) {
    for (const std::string &leftover : tree.leftovers)
      unlink(leftover.c_str());
    llvm::for_each(tree.backups, adoptUnlistedBackup);
  }

  NewFile fileFor(const TreeNode &node) const {
    NewFile file{.status = node.status};
    for (const std::string &name : node.names) {
      std::string source = joinPath(request.input, name);
      // In place, a link stays a link, and several may lead to one name.
      if (!request.output && node.isBehindLink)
        source = realPath(source);
      if (llvm::is_contained(file.sources, source))
        continue;
      file.sources.push_back(source);
      file.targets.push_back(request.output ? joinPath(*request.output, name) : source);
    }
    return file;
  }

  Error readNode(const TreeNode &node, NewFile &file, FileReport &report, unsigned jobs) const {
    return node.excluded ? openInput(file.sources[0], jobs).moveInto(file.input)
                         : read(file, report, jobs);
  }

  /// What an earlier run put there is of another version, and would pass for this one's.
  void removeFromCopy(const TreeNode &node) const {
    if (request.output)
      for (const std::string &name : node.names)
        unlink(joinPath(*request.output, name).c_str());
  }

  /// The files of an image change together, or not at all.
  void rewriteImage(const Tree &image, const std::string &folder, ArrayRef<TreeNode> links) {
    std::vector<NewFile> files(image.files.size());
    const size_t first = reports.files.size();
    reportOnTree(reports, image, options.rewrite.jobs, treeOptions,
                 [&](const TreeNode &node, FileReport &report, unsigned jobs) {
                   NewFile &file = files[&node - image.files.data()] = fileFor(node);
                   Error error = readNode(node, file, report, jobs);
                   report.rewritten = file.contents.has_value();
                   if (!file.contents)
                     file.input = {}; // An image may have more files than can be open at once.
                   return error;
                 });
    auto own = llvm::MutableArrayRef(reports.files).drop_front(first);
    std::vector<std::string> subjects;
    for (const FileReport &report : own)
      if (report.rewritten)
        subjects.push_back(report.path);

    FileReport whole{{image.pathOf(folder)}};
    attempt(whole, [&]() -> Error {
      if (llvm::any_of(own, [](const FileReport &report) { return !report.failures.empty(); }))
        return within(whole.path, refuse("the image is not written, since a part of it failed"));
      TRY(within(whole.path, updateImageFiles(image, files, links)));
      return writeImage(image, std::move(files), std::move(subjects), whole);
    });
    if (!whole.failures.empty()) {
      for (FileReport &report : own)
        report.rewritten = false;
      for (const TreeNode &node : image.files)
        removeFromCopy(node);
    }
    if (!whole.failures.empty() || !whole.warnings.empty())
      reports.files.push_back(std::move(whole));
  }

  Error writeImage(const Tree &image, std::vector<NewFile> files, std::vector<std::string> subjects,
                   FileReport &whole) {
    const unsigned jobs = options.rewrite.jobs;
    if (!request.output) {
      llvm::erase_if(files, [](const NewFile &file) { return !file.contents; });
      orderForReplacing(files);
      return inPlace.replace(files, std::move(subjects), jobs, whole.warnings, whole.path);
    }
    for (auto [node, file] : llvm::zip(image.files, files))
      if (file.contents)
        removeFromCopy(node);
    for (NewFile &file : files) {
      if (!file.contents)
        TRY(openInput(file.sources[0]).moveInto(file.input));
      TRY(copyFile(std::exchange(file, {}), jobs, whole.warnings));
    }
    return Error::success();
  }

  RewriteRequest request;
  Options options;
  const TreeOptions &treeOptions;
  MemoryGate gate;
  InPlaceWriter inPlace;
  Reports<FileReport> reports;
};

} // namespace

Expected<Reports<FileReport>> rewritePath(const RewriteRequest &request, const Options &options,
                                          const TreeOptions &treeOptions) {
  return Rewriter(request, options, treeOptions).run();
}

} // namespace restep::driver
