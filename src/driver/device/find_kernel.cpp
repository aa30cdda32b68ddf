#include "driver/device/find_kernel.h"

#include "driver/report/table.h"
#include "formats/containers/walk.h"
#include "formats/elf/code_object.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>

#include <memory>
#include <set>

namespace restep::device {
namespace {

constexpr size_t mostListed = 8;

std::string withoutSpaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// How loosely `name` fits the symbol, from 0 for exactly; nothing if it does not.
std::optional<unsigned> looseness(StringRef symbol, StringRef name) {
  if (symbol == name)
    return 0;
  std::string whole = displayName(symbol), wanted = withoutSpaces(name.str());
  const std::string spellings[] = {whole, displayName(symbol, NameForm::brief),
                                   displayName(symbol, NameForm::bare), symbol.str() + ".kd"};
  for (auto [index, spelling] : llvm::enumerate(spellings))
    if (withoutSpaces(spelling) == wanted)
      return index + 1;
  // Tables cut the middle out of a long name.
  if (name.contains("...") && report::shortened(whole, name.size()) == name)
    return std::size(spellings) + 1;
  return std::nullopt;
}

std::string listOf(std::vector<std::string> items) {
  if (items.size() > mostListed) {
    items.resize(mostListed);
    items.emplace_back("...");
  }
  return llvm::join(items, ", ");
}

class Search {
public:
  explicit Search(StringRef name) : name(name) {}

  Error visit(const containers::FoundObject &found) {
    Expected<object::CodeObject> object = object::CodeObject::parse(found.bytes);
    if (!found.isGfx1250) {
      if (std::optional<object::CodeObject> other = llvm::expectedToOptional(std::move(object)))
        otherProcessors.insert(other->processor().str());
      return Error::success();
    }
    TRY(object.takeError());
    ++objects;
    std::shared_ptr<const ByteVector> copy;
    for (const object::Kernel &kernel : object->kernels) {
      if (someNames.size() <= mostListed && !llvm::is_contained(someNames, kernel.name))
        someNames.push_back(kernel.name.str());
      std::optional<unsigned> fit = looseness(kernel.name, name);
      if (!fit || *fit > best)
        continue;
      if (std::exchange(best, *fit) > *fit)
        matches.clear();
      if (llvm::any_of(matches, [&](const Match &earlier) {
            return earlier.symbol == kernel.name && Bytes(*earlier.object) == found.bytes;
          }))
        continue;
      if (!copy)
        copy = std::make_shared<ByteVector>(found.bytes.vec());
      matches.push_back({copy, found.location, kernel.name.str()});
    }
    return Error::success();
  }

  Expected<FoundKernel> choose(std::optional<uint64_t> choice) const {
    if (objects == 0)
      return otherProcessors.empty() ? badInput("the file holds no gfx1250 code")
                                     : badInput("only gfx1250 code can be run, and this is for {0}",
                                                llvm::join(otherProcessors, ", "));
    if (matches.empty())
      return badInput("there is no kernel named {0}; the {1} has {2}", name,
                      objects == 1 ? "object" : "file",
                      someNames.empty() ? "none" : listOf(someNames));

    std::vector<std::string> symbols, places;
    for (const Match &match : matches) {
      if (!llvm::is_contained(symbols, match.symbol))
        symbols.push_back(match.symbol);
      places.push_back(llvm::formatv("{0} ({1})", places.size() + 1, match.location));
    }
    if (symbols.size() > 1)
      return badInput("{0} could be any of {1}", name, listOf(symbols));
    if (choice ? *choice - 1 >= matches.size() : matches.size() > 1)
      return badInput("{0} is in {1}; choose with --object: {2}", name,
                      report::counted(matches.size(), "object"), listOf(places));
    const Match &match = matches[choice.value_or(1) - 1];
    return FoundKernel{*match.object, match.location, match.symbol};
  }

private:
  struct Match {
    std::shared_ptr<const ByteVector> object;
    std::string location, symbol;
  };

  StringRef name;
  size_t objects = 0;
  std::set<std::string> otherProcessors;
  std::vector<std::string> someNames;
  unsigned best = UINT_MAX;
  std::vector<Match> matches;
};

Error readParameters(FoundKernel &found) {
  TRY_ASSIGN(object::CodeObject object, object::CodeObject::parse(found.object));
  if (object.relocatable)
    return badInput("a relocatable object cannot be loaded: link it with ld.lld -shared first");
  auto kernel = std::ranges::find(object.kernels, StringRef(found.symbol), &object::Kernel::name);
  if (!kernel->metadata)
    return Error::success();
  TRY_ASSIGN(std::vector<object::KernelArgument> arguments, object::argumentsOf(*kernel->metadata));
  for (const object::KernelArgument &argument : arguments)
    if (!argument.valueKind.starts_with("hidden_"))
      found.parameters.push_back(argument);
  return Error::success();
}

} // namespace

Expected<FoundKernel> findKernel(Bytes file, StringRef name, std::optional<uint64_t> choice) {
  Search search(name);
  auto visit = [&](const containers::FoundObject &found) { return search.visit(found); };
  TRY(containers::forEachObject(file, visit).takeError());
  TRY_ASSIGN(FoundKernel found, search.choose(choice));
  TRY(within(found.location, readParameters(found)));
  return found;
}

} // namespace restep::device
