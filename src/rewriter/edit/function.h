// A function as it is being edited: the one form that every pass reads and changes.
//
// Most code is never touched, so the function is held as its old bytes and a sparse list of edits.
// A cursor decodes as it goes, and shows old and new instructions alike. Edits are in terms of old
// positions, and know nothing of where the code will go.
#pragma once

#include "rewriter/dataflow/headroom.h"
#include "rewriter/isa/encode.h"
#include "target/rules.h"

namespace restep::edit {

using analysis::BlockId;
using analysis::Pos;
using rules::Rule;

/// New code in place of the instruction at `at`, or in front of it. A jump to `at` runs it too.
struct Edit {
  /// One instruction takes the place of another of its size.
  bool isSwap() const { return count == 1 && words == replacedWords; }
  /// It changes nothing, but asks the layout to encode the branch there anew.
  bool isMark() const { return !count && !replacedWords; }

  Pos at = 0;
  uint32_t first = 0, count = 0; ///< In the function's pool of code.
  uint16_t words = 0;
  uint8_t replacedWords = 0; ///< 0 if the instruction stays.
};

/// The `step`th of the instructions that now stand for the old one at `at`.
struct Point {
  Pos at = 0;
  uint32_t step = 0;
  auto operator<=>(const Point &) const = default;
};

struct Site {
  Pos at = 0;
  Rule rule{};
  bool isFixed = false; ///< By an edit elsewhere, so that it needs no replacement.

  /// The prologue comes before whatever else the first instruction needs.
  auto key() const { return std::tuple(at, rule != Rule::entryPrologue, rule); }
  bool operator==(const Site &) const = default;
  auto operator<=>(const Site &other) const { return key() <=> other.key(); }
};

/// Something that is left as it is, but that the user should know of.
struct Notice {
  Pos at = 0;
  const char *text = "";
};

class Function;

/// An instruction of a block, as the edits so far leave it.
class Cursor {
public:
  /// The first of `block`. Without `function`, it reads the old code.
  Cursor(const analysis::Program &program, const Function *function, BlockId block);

  const isa::Inst &operator*() const { return added ? *added : old; }
  const isa::Inst *operator->() const { return &**this; }
  /// Moves to the next of the block. At its last, returns false and stays there.
  bool advance() {
    const Pos next = point.at + old.size;
    if (next >= plainEnd || old.has(isa::switchesBanks) || old.info().kind == isa::Class::modeWrite)
      return settle({point.at, point.step + 1});
    point = {next};
    old = program->text.decode(next, old.banks);
    return true;
  }
  bool isAdded() const { return added; }
  /// It lies in another function, which can be read but not changed.
  bool isForeign() const { return !function; }

  BlockId block;
  Point point;

private:
  bool settle(Point next);

  const analysis::Program *program;
  const Function *function;
  const Edit *edit = nullptr, *lastEdit = nullptr; ///< From the first at or after `point`.
  Pos plainEnd = 0;                                ///< Up to here, there is no edit.
  isa::Inst old;
  const isa::Inst *added = nullptr;
};

class Function {
public:
  Function(const analysis::Program &program, const analysis::Function &extent)
      : program(program), extent(extent) {}

  /// Appends what may run after `block`. Returns false if some of it is out of sight, as after a
  /// call or in one of `all` that has sites of its own.
  bool successors(BlockId block, ArrayRef<Function> all, llvm::SmallVectorImpl<Cursor> &next) const;

  /// By position, at most one for each.
  ArrayRef<Edit> edits() const { return list; }
  ArrayRef<Edit> editsIn(Pos begin, Pos end) const;
  const Edit *editAt(Pos at) const;
  ArrayRef<isa::Inst> codeOf(const Edit &edit) const {
    return ArrayRef(code).slice(edit.first, edit.count);
  }
  /// The last of the instructions that stand for the one at `at`: itself, unless it is replaced.
  Point lastOf(Pos at) const;
  isa::Inst lastInstOf(Pos at) const;

  /// These take effect at commit(), in the order given, so that a pass can keep its cursors.
  /// `rule` is charged for the instructions that they add.
  void insert(Point before, ArrayRef<isa::Inst> added, std::optional<Rule> rule);
  void replace(Point old, ArrayRef<isa::Inst> added, std::optional<Rule> rule);
  void commit();

  const analysis::Program &program;
  const analysis::Function &extent;
  std::vector<Site> sites; ///< Sorted, after commit().
  std::vector<Notice> notices;
  /// Whether it had sites before any pass ran. Unlike `sites`, other threads may read this.
  bool hasSites = false;
  llvm::SmallVector<std::pair<Rule, int32_t>, 2> addedByRule;

private:
  struct Change {
    Point point;
    uint32_t first = 0, count = 0; ///< In `pendingCode`.
    bool removes = false;
  };

  void change(Point point, ArrayRef<isa::Inst> added, bool removes, std::optional<Rule> rule);

  std::vector<Edit> list;
  std::vector<isa::Inst> code, pendingCode;
  std::vector<Change> pending;
};

} // namespace restep::edit
