#include "compile/backend/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>

using namespace llvm;

namespace restep::compiler {
namespace {

class Listener final : public DiagnosticHandler {
public:
  Listener(StringRef file, Messages &messages) : file(file), messages(messages) {}

  bool isPassedOptRemarkEnabled(StringRef pass) const override {
    return pass.starts_with("restep-");
  }
  bool isMissedOptRemarkEnabled(StringRef pass) const override {
    return pass.starts_with("restep-");
  }

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    std::string text;
    raw_string_ostream out(text);
    if (const auto *remark = dyn_cast<DiagnosticInfoOptimizationBase>(&info)) {
      if (!remark->isEnabled())
        return true;
      out << (remark->isLocationAvailable() ? remark->getLocationStr() : "<unknown>:0:0") << ": "
          << remark->getMsg();
    } else {
      DiagnosticPrinterRawOStream printer(out);
      info.print(printer);
    }
    auto [place, message] = splitPlace(StringRef(text).trim());
    if (info.getSeverity() == DS_Remark) {
      messages.remarks.push_back(((place.empty() ? "" : place + ": ") + message).str());
      return true;
    }
    messages.failed |= info.getSeverity() == DS_Error;
    messages.problems.push_back(((place.empty() ? file : place) + ": " +
                                 LLVMContext::getDiagnosticMessagePrefix(info.getSeverity()) +
                                 ": " + message)
                                    .str());
    return true;
  }

private:
  /// Takes off a leading "file:line:column: ".
  static std::pair<StringRef, StringRef> splitPlace(StringRef text) {
    auto [place, rest] = text.split(": ");
    if (place.count(':') < 2 || !isDigit(place.back()))
      return {"", text};
    return {place.starts_with("<unknown>") ? "" : place, rest};
  }

  StringRef file;
  Messages &messages;
};

} // namespace

void collectMessages(LLVMContext &context, StringRef file, Messages &messages) {
  context.setDiagnosticHandler(std::make_unique<Listener>(file, messages));
}

} // namespace restep::compiler
