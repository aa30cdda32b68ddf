#include "harness/process.h"
#include "support/image.h"
#include "support/parallel.h"
#include "support/text.h"

#include <gtest/gtest.h>

#include <atomic>
#include <random>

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

TEST(Image, IsWrittenWholeWhereverItsPartsAreCut) {
  std::mt19937 random(9);
  ByteVector source(4 << 20);
  std::ranges::generate(source, [&] { return random(); });
  for (int round = 0; round < 20; ++round) {
    Image image;
    for (Bytes rest = source; !rest.empty(); rest = Bytes(source).drop_front(image.size())) {
      Bytes part = rest.take_front(1 + random() % (2 << random() % 20));
      if (random() % 2)
        image.appendView(part);
      else
        image.append(part.size(), [part](auto out) { std::ranges::copy(part, out.begin()); });
    }
    ByteVector written(source.size());
    std::atomic<size_t> total = 0;
    auto sink = [&](uint64_t offset, Bytes bytes) {
      std::ranges::copy(bytes, &written[offset]);
      total += bytes.size();
      return Error::success();
    };
    llvm::cantFail(image.writeTo(sink, 1 + round % 3));
    ASSERT_TRUE(written == source && total == source.size()) << round;
  }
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
