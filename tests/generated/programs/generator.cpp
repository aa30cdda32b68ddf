#include "generator.h"

#include "generated/kernel_generator.h"
#include "statements.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SaveAndRestore.h>

namespace restep::testing {
namespace {

using llvm::formatv;
using llvm::SaveAndRestore;

/// How many statements a function may execute, with those of its callees.
constexpr unsigned maxWork = 40;

class Generator {
public:
  explicit Generator(uint64_t seed) : random(seed) {}

  SourceProgram generate() {
    program.isHip = random.oneIn(2);
    program.block = random.pick({32, 32, 64, 64, 128, 256, 512, 1024, 1024});
    rarities = random.oneIn(6);
    chooseFlags();
    text = formatv("#define BLOCK {0}\n", program.block).str() +
           asText(readFile(sourcePath("tests/generated/programs/prelude.inc"))).str();
    for (unsigned count = 2 + random.below(2); count; --count)
      addFunction();
    addKernel();
    if (random.oneIn(4))
      program.compileFlags.emplace_back("-falign-functions=128");
    if (random.oneIn(6))
      program.linkFlags.emplace_back("--discard-all");
    program.source = text;
    program.usesBias = StringRef(text).contains("BIAS");
    return program;
  }

private:
  struct Function {
    std::string name;
    bool needsWholeWave;
    unsigned work;
  };

  void chooseFlags() {
    auto sometimes = [&](unsigned period, std::vector<std::string> &to, StringRef flags) {
      if (random.oneIn(period))
        llvm::append_range(to,
                           llvm::map_range(llvm::split(flags, ' '), std::mem_fn(&StringRef::str)));
    };
    std::vector<std::string> &flags = program.compileFlags;
    flags = {random.pick({"-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-O3", "-Os", "-Oz"})};
    sometimes(6, flags, random.pick({"-g", "-gdwarf-4", "-gline-tables-only"}));
    sometimes(4, flags, "-ffunction-sections -fdata-sections");
    sometimes(6, flags,
              random.pick({"-mllvm -amdgpu-s-branch-bits=5", "-mllvm -amdgpu-s-branch-bits=7"}));
    sometimes(4, flags, "-mllvm -amdgpu-expert-scheduling-mode");
    // An offset to a function that another object may replace cannot be linked.
    if (program.isHip && random.oneIn(3))
      sometimes(1, flags, "-Xclang -fexperimental-relative-c++-abi-vtables");
    else
      sometimes(3, flags, random.pick({"-fvisibility=default", "-fvisibility=protected"}));
    sometimes(4, program.linkFlags, "--strip-all");
    sometimes(8, program.linkFlags, "--gc-sections");
    program.rewriteBeforeLinking = random.oneIn(6);
  }

  void addFunction() {
    Function function{formatv("f{0}", functions.size()), !functions.empty() && random.oneIn(2)};
    hasWholeWave = function.needsWholeWave;
    std::string body = bodyOf(1 + random.below(2));
    body += expand(!functions.empty() && random.oneIn(4) ? "return $F(b, a, L);" : "return a + b;");
    text += expand("${INTERNAL|EXPORTED} ${NOINLINE|NOINLINE|} u32 ") + function.name +
            "(PARAMETERS) {\n" + body + "\n}\n";
    function.work = work;
    functions.push_back(function);
  }

  void addKernel() {
    hasWholeWave = true;
    std::string body = bodyOf(1 + random.below(2));
    body += "a += " + functions.back().name + "(a, b, L);";
    text += formatv(R"(
KERNEL __attribute__((amdgpu_flat_work_group_size(1, BLOCK))) void k(GLOBAL u32 *data) {{
  SHARED u32 lds[2 * FAR] __attribute__((aligned(1024)));
  LOCAL u32 *L = (LOCAL u32 *)lds + ITEM * 8;
  data += ITEM * {0};
  u32 a = data[0], b = data[1];
  L[1] = a; L[4] = b;
{1}
  data[0] = a; data[1] = b;
}
)",
                    SourceProgram::wordsPerItem, body);
  }

  std::string bodyOf(unsigned count) {
    work = 0;
    std::string body;
    while (count--)
      body += statement() + "\n";
    return body;
  }

  std::string statement() {
    unsigned given = (hasWholeWave ? wholeWave : 0) | (program.isHip ? hip : 0) |
                     (depth < 2 && blocks < 4 ? nesting : 0) | (functions.empty() ? 0 : callees) |
                     (rarities ? rarity : 0);
    bool site = random.below(6) < 2 + 2 * std::min(depth, 1u) + functions.empty();
    std::vector<const Statement *> choices;
    for (const Statement &choice : site ? siteStatements() : structureStatements())
      if (!(choice.needs & ~given))
        choices.insert(choices.end(), choice.weight * (choice.needs & rarity ? 6 : 1), &choice);
    const Statement &chosen = *choices[random.below(choices.size())];
    rarities &= !(chosen.needs & rarity);
    work += repeats;
    SaveAndRestore name(number, ++statements), often(repeats, repeats * chosen.repeats);
    // Expanding may itself add declarations, which must come first.
    std::string declarations = expand(chosen.declarations);
    text += declarations + (declarations.empty() ? "" : "\n");
    return expand(chosen.text);
  }

  std::string block() {
    SaveAndRestore deeper(depth, depth + 1);
    ++blocks;
    std::string body = statement();
    if (random.oneIn(3))
      body += "\n" + statement();
    return "{\n" + body + "\n}";
  }

  /// Often about as many as the workgroup's size allows, which is where a site finds none free.
  std::string blockUnderPressure() {
    if (underPressure)
      return block();
    SaveAndRestore once(underPressure, true);
    unsigned vectors = program.block <= 512 && random.oneIn(4) ? random.pick({13, 14, 15, 17})
                                                               : random.pick({2, 4, 6, 7, 7, 8});
    std::string before, after;
    for (unsigned index = 0; index < vectors; ++index) {
      before += formatv("HOLD(x{0}, {1} + {0}); ", index, index % 2 ? "a" : "b");
      after += formatv(" RELEASE(x{0});", index);
    }
    return "{ " + before + block() + after + " }";
  }

  std::string callee() {
    std::vector<const Function *> choices;
    for (const Function &function : functions)
      if ((hasWholeWave || !function.needsWholeWave) && work + function.work * repeats <= maxWork)
        choices.push_back(&function);
    const Function &chosen =
        choices.empty() ? functions[0] : *choices[random.below(choices.size())];
    work += chosen.work * repeats;
    return chosen.name;
  }

  std::string expand(StringRef pattern) {
    std::string result;
    while (!pattern.empty()) {
      if (pattern.consume_front("$"))
        result += placeholder(pattern);
      else
        result += pattern.front(), pattern = pattern.drop_front();
    }
    return result;
  }

  /// Takes it from the front of `rest`.
  std::string placeholder(StringRef &rest) {
    char kind = rest.front();
    rest = rest.drop_front();
    SaveAndRestore lanes(hasWholeWave, hasWholeWave && kind != 'f' && kind != 'b');
    StringRef inside;
    if (kind == '(' || kind == '{')
      std::tie(inside, rest) = rest.split(kind == '(' ? ')' : '}');
    switch (kind) {
    case '(': return std::to_string(random.below(std::stoul(inside.str())));
    case '{': {
      llvm::SmallVector<StringRef> choices;
      inside.split(choices, '|');
      return expand(choices[random.below(choices.size())]);
    }
    case '#': return std::to_string(number);
    case 'e':
      return expand("${a|b|(a + $(99))|(a ^ b)|(b >> $(20))|(a * 0x9e3779b9u >> $(9))|(a - b)}");
    case 'u': return expand("UNIFORM($e)");
    case 'f':
    case 'F': return callee();
    case 'b':
    case 'B': return block();
    case 'P': return blockUnderPressure();
    default: throw std::logic_error(std::string("no placeholder is called ") + kind);
    }
  }

  Random random;
  SourceProgram program;
  std::string text;
  std::vector<Function> functions;
  unsigned statements = 0, blocks = 0;
  bool rarities = false;

  // About the statement that is being written.
  unsigned number = 0, depth = 0, repeats = 1, work = 0;
  bool hasWholeWave = true, underPressure = false;
};

} // namespace

SourceProgram generateProgram(uint64_t seed) { return Generator(seed).generate(); }

} // namespace restep::testing
