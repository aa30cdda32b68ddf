// A restep_result, with everything that it points to.
#pragma once

#include "driver/files/verify.h"

#include <restep/restep.h>

#include <llvm/Support/StringSaver.h>

namespace restep::capi {

class Result : public restep_result {
public:
  Result();
  Result(const Result &) = delete;

  void describe(const driver::Reports<driver::FileReport> &reports);
  void describe(const driver::Reports<driver::VerifiedFile> &reports);
  /// `text` is the message of a run that reached its end.
  void conclude(const std::string &text);
  void fail(const Failure &failure);
  void setOutput(ByteVector bytes);
  void setJson(llvm::function_ref<void(llvm::raw_ostream &)> write);

private:
  struct Item {
    restep_item_kind kind;
    StringRef location, text;
    std::optional<Place> place;
    uint64_t count = 0;
  };

  void add(const Item &item);
  void addSites(const driver::ObjectReport &object);
  void addOutcome(const driver::FileOutcome &file);
  template <typename File> void conclude(const driver::Reports<File> &reports, std::string text);

  llvm::BumpPtrAllocator allocator;
  llvm::UniqueStringSaver strings{allocator};
  std::vector<const restep_item *> itemList;
  StringRef path; ///< Of the file whose items are being added.
  ByteVector outputBytes;
  std::string jsonText;
};

} // namespace restep::capi
