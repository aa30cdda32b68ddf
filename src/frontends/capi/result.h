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

  void describe(const driver::FileReport &report);
  void describe(const driver::VerifiedFile &report);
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
  void conclude(const driver::FileOutcome &file, Status verdict, std::string text);

  llvm::BumpPtrAllocator allocator;
  llvm::UniqueStringSaver strings{allocator};
  std::vector<const restep_item *> itemList;
  ByteVector outputBytes;
  std::string jsonText;
};

} // namespace restep::capi
