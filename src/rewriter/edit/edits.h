// Changes to one function, in terms of its old positions. They know nothing of layout.
#pragma once

#include "rewriter/dataflow/headroom.h"
#include "rewriter/isa/encode.h"
#include "target/rules.h"

namespace restep::rules {

using analysis::Pos;

/// New code in place of the instruction at `at`, or in front of it. A jump to `at` runs it too.
struct Edit {
  /// One instruction takes the place of another of its size.
  bool isSwap() const { return count == 1 && words == replacedWords; }

  Pos at = 0;
  uint32_t first = 0, count = 0; ///< In Edits::code.
  uint16_t words = 0;
  uint8_t replacedWords = 0; ///< 0 if the instruction stays.
};

struct Edits {
  ArrayRef<isa::Inst> codeOf(const Edit &edit) const {
    return ArrayRef(code).slice(edit.first, edit.count);
  }
  /// The first edit at or after `at`.
  const Edit *from(Pos at) const {
    return std::to_address(std::ranges::lower_bound(list, at, {}, &Edit::at));
  }
  /// The edit at `at`, if there is one.
  const Edit *find(Pos at) const {
    const Edit *edit = from(at);
    return edit != end() && edit->at == at ? edit : nullptr;
  }
  const Edit *end() const { return list.data() + list.size(); }

  /// In order of position. More code for the position of the last edit goes after its own.
  void add(Pos at, ArrayRef<isa::Inst> added, uint8_t replacedWords) {
    if (list.empty() || list.back().at != at)
      list.push_back({at, static_cast<uint32_t>(code.size())});
    else if (list.back().first == sharedNop)
      code.push_back(code[std::exchange(list.back().first, code.size())]);
    list.back().count += added.size();
    for (const isa::Inst &inst : added)
      list.back().words += inst.size;
    list.back().replacedWords |= replacedWords;
    code.insert(code.end(), added.begin(), added.end());
  }

  /// Replaces a one-word instruction with s_nop. Most edits do just that, so they share the one
  /// instruction until code is added to one.
  void blank(Pos at) {
    if (!list.empty() && list.back().at == at)
      return add(at, isa::make(isa::Op::s_nop), 1);
    if (!sharedNop) {
      sharedNop = code.size();
      code.push_back(isa::make(isa::Op::s_nop));
    }
    list.push_back({at, *sharedNop, 1, 1, 1});
  }

  std::vector<Edit> list; ///< By position, at most one for each.
  std::vector<isa::Inst> code;
  std::optional<uint32_t> sharedNop;
};

} // namespace restep::rules
