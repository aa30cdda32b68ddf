// C++ names for people.
//
// A mangled name can refer back to its own parts, so a short one can stand for more text than fits
// in memory. LLVM prints each part through a hook, which is where this stops it.
#include "support/text.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Demangle/ItaniumDemangle.h>

namespace restep {
namespace {

namespace itanium = llvm::itanium_demangle;

/// The parser recurses once for each level of nesting.
constexpr size_t longestMangled = 8192;
constexpr size_t longestDemangled = 1 << 17, mostParts = 1 << 17;

class BoundedPrinter : public itanium::OutputBuffer {
public:
  explicit BoundedPrinter(NameForm form) : form(form) {}
  ~BoundedPrinter() override { std::free(getBuffer()); }

  void printLeft(const itanium::Node &node) override {
    if (++parts == 1 && isShortened(node))
      static_cast<const itanium::FunctionEncoding &>(node).getName()->print(*this);
    else if (!overflowed() &&
             (form != NameForm::bare || node.getKind() != itanium::Node::KTemplateArgs))
      OutputBuffer::printLeft(node);
  }

  void printRight(const itanium::Node &node) override {
    if (!overflowed() && &node != root)
      OutputBuffer::printRight(node);
  }

  bool overflowed() const { return parts > mostParts || getCurrentPosition() > longestDemangled; }

private:
  bool isShortened(const itanium::Node &node) {
    if (form != NameForm::whole && node.getKind() == itanium::Node::KFunctionEncoding)
      root = &node;
    return root;
  }

  NameForm form;
  const itanium::Node *root = nullptr; ///< Set if only its name is printed.
  size_t parts = 0;
};

} // namespace

std::string displayName(llvm::StringRef symbol, NameForm form) {
  if (!symbol.starts_with("_Z") || symbol.size() > longestMangled || symbol.contains('\0'))
    return printable(symbol);
  std::string terminated = symbol.str();
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(terminated.c_str()))
    return printable(symbol);
  BoundedPrinter printer(form);
  const char *text = demangler.finishDemangle(static_cast<itanium::OutputBuffer *>(&printer));
  return printable(printer.overflowed() ? symbol : llvm::StringRef(text));
}

} // namespace restep
