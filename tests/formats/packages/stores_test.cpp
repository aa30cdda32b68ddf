// The places in which libraries keep their kernels: databases, kpack archives and offload binaries.
#include "fixture.h"

namespace restep::testing {
namespace {

using namespace ::testing;

class Stores : public PackageTest {
protected:
  void makeRocfftCache(const std::string &name, const std::string &file, int rows) const {
    sh("sqlite3 " + name +
       " \"CREATE TABLE cache_v1 (kernel_name TEXT NOT NULL, arch TEXT NOT "
       "NULL, hip_version INTEGER NOT NULL, generator_sum BLOB NOT NULL, code BLOB NOT NULL, "
       "timestamp INTEGER NOT NULL, PRIMARY KEY (kernel_name, arch, hip_version, generator_sum)); "
       "INSERT INTO cache_v1 SELECT 'fft' || value, 'gfx', 7, x'0102', readfile('" +
       file + "'), 99 FROM generate_series(1, " + std::to_string(rows) + ")\"");
  }
};

TEST_F(Stores, MiopenReadsItsRowsWithTheirHashesAndSizes) {
  for (std::string journal : {"delete", "wal"}) {
    sh("rm -f in.kdb; forms miopen in.kdb " + journal + " b0.co other.co");
    rewriteWell("in.kdb", "out.kdb");
    EXPECT_EQ(
        sh("forms read_miopen out.kdb b0.co a0.co; forms read_miopen out.kdb other.co other.co\n"
           "sqlite3 out.kdb 'PRAGMA integrity_check; PRAGMA journal_mode'"),
        "ok\n" + journal + "\n");
  }
  sh("sqlite3 out.kdb \"UPDATE kern_db SET kernel_hash = '00' WHERE id = 1\"");
  expectRejected(2, "out.kdb", "MD5");
  sh("head -c 9000 in.kdb > cut.kdb");
  expectRejected(2, "cut.kdb", "malformed");
}

TEST_F(Stores, ADatabaseThatIsInUseIsRefused) {
  sh("forms miopen in.ukdb wal b0.co\n"
     "sqlite3 in.ukdb '.dbconfig no_ckpt_on_close on' 'DELETE FROM kern_db WHERE id = 2'");
  expectRejected(3, "in.ukdb", "in.ukdb-wal");
}

TEST_F(Stores, RocfftsCacheHasAnyNumberOfKernels) {
  makeRocfftCache("in.db", "b0.co", 3);
  rewriteWell("in.db", "out.db");
  EXPECT_EQ(sh("sqlite3 out.db \"PRAGMA integrity_check; SELECT count(*) FROM cache_v1 WHERE "
               "code = readfile('a0.co') AND timestamp = 99\""),
            "ok\n3\n");
  sh("mkdir tree; cp a0.co tree");
  makeRocfftCache("tree/cache.db", "other.co", 300);
  EXPECT_THAT(expect(0, "restep check --strict tree"), HasSubstr("Safe on A0"));
}

TEST_F(Stores, CodeInAnUnknownTableIsFoundAndNotRewritten) {
  sh("sqlite3 in.db \"PRAGMA page_size = 512; CREATE TABLE [a'\\\"b] (x); "
     "INSERT INTO [a'\\\"b] VALUES (readfile('b0.co'))\"");
  expect(1, "restep check in.db");
  expectRejected(3, "in.db", "cannot be written back");
}

TEST_F(Stores, AnOffloadBinaryOfVersion2) {
  sh("printf odd > odd; forms offload_v2 in gfx1250=b0.co gfx942=other.co x=odd gfx1250=b0.co");
  rewriteWell("in", "out");
  sh("forms offload_v2 expected gfx1250=a0.co gfx942=other.co x=odd gfx1250=a0.co; cmp expected "
     "out");
}

TEST_F(Stores, ALibraryThatKpackHasSplitIsAsSafeAsItsArchive) {
  write("host.o", makeHostObject(makeBundle(unsafeObject()), "f"));
  write("tree/.kpack/rccl_gfx1250.kpack",
        runFormatScript("kpack_zstd", {unsafeObject(), read("other.co")}));
  sh("mkdir tree/lib; " + llvmTool("ld.lld") +
     " -shared host.o -o whole.so\n"
     "forms kpack_note note ../.kpack/rccl_@GFXARCH@.kpack\n" +
     llvmTool("llvm-objcopy") +
     " --add-section .rocm_kpack_ref=note whole.so tree/lib/librccl.so\n"
     "cp tree/lib/librccl.so live.so; forms kpack_split tree/lib/librccl.so");
  // Wrappers that still lead to the old section keep it alive.
  expect(1, "restep check live.so");
  expect(1, "restep check tree/lib/librccl.so");
  sh("tar -czf in.tgz tree");
  rewriteWell("in.tgz", "out.tgz");
  rewriteWell("tree", "out");
  EXPECT_THAT(expect(0, "restep check out"), HasSubstr("Safe on A0"));
  expect(0, "restep check --strict out/lib/librccl.so");
  EXPECT_THAT(expect(3, "restep check --strict out/lib"), HasSubstr("rccl_gfx1250.kpack"));
  expect(0, "cd out; zip -q ../host.whl lib/*; zip -q ../device.whl .kpack/*; cd ..; "
            "restep check --strict host.whl device.whl");
  expect(3, "rm -r out/.kpack; restep check out/lib/librccl.so");
}

} // namespace
} // namespace restep::testing
