// Expressions over 32-bit words, for executing code on values that are not known.
//
// A term stands for a value in one lane, whichever that is. Terms are simplified as they are made,
// and equal ones are made only once. So for most replacements, both sides end with the same terms.
#pragma once

#include "checker/verify/graph/registers.h"

namespace restep::verify {

enum class Op : uint8_t {
  // The first argument is a number that names an input.
  scalarInput,
  vectorInput,
  lane,
  // These are as in emulator/word_formulas.h.
  add,
  subtract,
  multiply,
  multiplyHigh,
  bitAnd,
  bitOr,
  bitXor,
  shiftLeft,
  shiftRight,
  shiftSigned,
  isLess,
  isEqual,
  choose,
  // These look at other lanes.
  atLane, ///< The first argument, in the lane that the second names.
  ballot, ///< A bit for each lane in which the argument is set.
  // Functions of which only this is known: the same arguments give the same result.
  list,         ///< It gathers arguments: the list before it, and three more.
  ofLane,       ///< Of a list as this lane has it, and the number of a result.
  ofWave,       ///< Of a list in all lanes.
  scalarOfWave, ///< Likewise, with one result for all lanes.
  // IEEE 754 on f32, without flushing. The last argument is the rounding as MODE numbers it. A NaN
  // result is any quiet one.
  floatAdd,
  floatMultiply,
  floatFma,
  floatScale, ///< By two to the power of a signed integer.
  floatRound, ///< To an integer.
  floatToUnsigned,
  unsignedToFloat,
  halfToFloat,
  floatToHalf,
};

class Terms;

class Term {
public:
  Term(uint32_t constant = 0) : bits(constant) {} // NOLINT(google-explicit-constructor)

  bool isConstant() const { return !owner; }
  /// The constant, or else the term's number.
  uint32_t value() const { return bits; }
  /// Whether they are the same term, and so surely equal.
  bool operator==(const Term &) const = default;

  bool is(Op op) const;
  Op op() const;
  Term operator[](unsigned argument) const;
  Bits known() const;
  bool isUniform() const;
  /// The length of the longest chain of terms below it.
  unsigned depth() const;

private:
  friend class Terms;
  friend Term make(Op op, Term a, Term b, Term c);
  Term(Terms *owner, uint32_t number) : owner(owner), bits(number) {}

  Terms *owner = nullptr;
  uint32_t bits;
};

/// Owns the terms that are no constants.
class Terms {
public:
  Terms() : table(256, ~0u) {}
  Terms(const Terms &) = delete;

  /// Makes a term as it is.
  Term operator()(Op op, Term a = 0, Term b = 0, Term c = 0, Term d = 0);
  Term list(ArrayRef<Term> items);
  /// The inputs that were made, in order.
  std::vector<Term> inputs();

private:
  friend class Term;
  struct Entry {
    std::array<uint32_t, 4> arguments;
    Op op;
    uint8_t constants; ///< A bit for each argument that is one.
    bool isUniform;
    uint32_t depth;
    Bits known;
  };
  uint32_t &slotOf(const Entry &entry);

  std::vector<Entry> entries;
  std::vector<uint32_t> table;
};

/// Makes a term of an operation on words or lanes, simplified.
Term make(Op op, Term a, Term b = 0, Term c = 0);

inline Term operator+(Term a, Term b) { return make(Op::add, a, b); }
inline Term operator-(Term a, Term b) { return make(Op::subtract, a, b); }
inline Term operator*(Term a, Term b) { return make(Op::multiply, a, b); }
inline Term operator&(Term a, Term b) { return make(Op::bitAnd, a, b); }
inline Term operator|(Term a, Term b) { return make(Op::bitOr, a, b); }
inline Term operator^(Term a, Term b) { return make(Op::bitXor, a, b); }
inline Term operator~(Term a) { return a ^ ~0u; }
inline Term operator<<(Term a, Term b) { return make(Op::shiftLeft, a, b); }
inline Term operator>>(Term a, Term b) { return make(Op::shiftRight, a, b); }
inline Term shiftSigned(Term a, Term b) { return make(Op::shiftSigned, a, b); }
inline Term multiplyHigh(Term a, Term b) { return make(Op::multiplyHigh, a, b); }
inline Term isLess(Term a, Term b) { return make(Op::isLess, a, b); }
inline Term isEqual(Term a, Term b) { return make(Op::isEqual, a, b); }
inline Term choose(Term condition, Term ifSet, Term ifZero) {
  return make(Op::choose, condition, ifSet, ifZero);
}

/// A term that equals `term` where `condition`, which is 0 or 1, is 1.
Term assuming(Term condition, Term term);

/// The same for any two pairs of terms that differ only in the names of their inputs. With
/// `forSolver`, a function of the whole wave counts as an input, as it does to a solver.
std::string shapeOf(Term left, Term right, bool forSolver = false);

} // namespace restep::verify
