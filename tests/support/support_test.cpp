#include "harness/process.h"
#include "support/image.h"
#include "support/parallel.h"
#include "support/text.h"

#include <gtest/gtest.h>

namespace restep::testing {
namespace {

TEST(Text, ControlCharactersAndInvalidBytesAreEscaped) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff caf\xc3\xa9"), "a\\x1b[2J\\x0a\\xff caf\xc3\xa9");
}

TEST(Text, NamesAreDemangled) { EXPECT_EQ(displayName("_Z4blurPKf"), "blur(float const*)"); }

TEST(Status, BadInputOutranksARefusalWhichOutranksAFinding) {
  EXPECT_EQ(worse(Status::refused, Status::badInput), Status::badInput);
  EXPECT_EQ(worse(Status::refused, Status::finding), Status::refused);
  EXPECT_EQ(worse(Status::ok, Status::finding), Status::finding);
}

TEST(ParallelFor, ReportsTheLowestIndexThatFailed) {
  for (unsigned jobs : {1, 4}) {
    Error error = parallelFor(1000, jobs, [](size_t index, unsigned) {
      return index >= 300 ? refuse("item {0}", index) : Error::success();
    });
    EXPECT_EQ(takeFailure(std::move(error)).cause, "item 300");
  }
}

TEST(Image, JoinsViewsOwnedBytesFillsAndPadding) {
  Image tail(ByteVector{'c'});
  tail.append(2, [](auto part) { part[0] = part[1] = 'd'; });
  Image image;
  image.appendView(asBytes("ab"));
  image.padTo(3);
  image.append(std::move(tail));
  EXPECT_EQ(asText(image.toBytes(2)), StringRef("ab\0cdd", 6));
}

TEST(Text, ANameHasThreeForms) {
  const char *symbol = "_ZN4blas5scaleIfEEvPT_";
  EXPECT_EQ(displayName(symbol), "void blas::scale<float>(float*)");
  EXPECT_EQ(displayName(symbol, NameForm::brief), "blas::scale<float>");
  EXPECT_EQ(displayName(symbol, NameForm::bare), "blas::scale");
}

TEST(Text, ANameThatDoublesAtEachStepStaysMangled) {
  // Each parameter is a pair of the one before it.
  std::string symbol = "_Z1f1pIiiE";
  for (char step : llvm::StringRef("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    symbol += llvm::formatv("S_IS{0}_S{0}_E", step);
    if (step == '0')
      EXPECT_EQ(displayName(symbol), "f(p<int, int>, p<p<int, int>, p<int, int>>)");
  }
  EXPECT_EQ(displayName(symbol), symbol);
}

} // namespace
} // namespace restep::testing
