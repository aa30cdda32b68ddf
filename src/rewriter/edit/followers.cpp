// On both steppings, v_perm_pk16 must be followed at once by one of a few safe instructions. An
// edit of either may put another there, or a jump to a trampoline.
//
// Source: llvm-project PR 214406.
#include "rewriter/edit/pass.h"

namespace restep::edit {

Error keepFollowersSafe(Pass &pass) {
  const analysis::Text &text = pass.program.text;
  Function &function = pass.function;
  Pos last = analysis::noPos;
  for (const Edit &edit : function.edits())
    for (Pos at : {text.starts.previous(function.extent.begin, edit.at), edit.at})
      if (at != analysis::noPos && std::exchange(last, at) != at &&
          isa::needsSafeFollower(text.decode(at).op))
        function.replace(function.lastOf(at), {function.lastInstOf(at), isa::make(isa::Op::v_nop)},
                         std::nullopt);
  return Error::success();
}

} // namespace restep::edit
