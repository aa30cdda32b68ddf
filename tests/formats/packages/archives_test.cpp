// Wheels, tar files, compressed streams and the packages of Linux distributions.
#include "fixture.h"
#include "harness/tools.h"

namespace restep::testing {
namespace {

using namespace ::testing;

class Archives : public PackageTest {
protected:
  /// Names that need more than one header, links, and an owner and time to keep.
  void makeTree() const {
    sh(R"(long=$(printf 'n%.0s' {1..90}); mkdir -p tree/usr/lib/$long
          cp b0.co tree/usr/lib/a.co; cp b0.co tree/usr/lib/$long/$long.co; cp other.co tree/usr
          ln tree/usr/lib/a.co tree/usr/lib/twin; ln -s a.co tree/usr/lib/link
          echo text > 'tree/usr/é x'; chmod 751 tree/usr/lib/a.co)");
  }

  void makeDeb(const std::string &name, const std::string &flags) const {
    sh(R"(mkdir -p tree/DEBIAN; chmod 755 tree/DEBIAN
          printf '%s\n' 'Package: demo' 'Version: 1' 'Architecture: all' 'Maintainer: none' \
            'Description: demo' > tree/DEBIAN/control
          (cd tree; find usr -type f -exec md5sum {} + > DEBIAN/md5sums)
          dpkg-deb --root-owner-group )" +
       flags + " -b tree " + name);
  }
};

TEST_F(Archives, WheelsOfEveryStyleKeepTheirOtherMembersAndPassTheirHashes) {
  for (std::string style : {"deflated", "stored", "piped", "zip64", "bzip2"}) {
    sh("rm -rf out unpacked; mkdir out; forms wheel in.whl b0.co " + style);
    rewriteWell("in.whl", "out/demo-1.0-py3-none-any.whl");
    EXPECT_EQ(sh("forms describe_zip out/*.whl"), sh("forms describe_zip in.whl")) << style;
    if (style != "bzip2") // Not every unzip has it.
      sh("unzip -tq out/*.whl");
    sh(python() + " -m wheel unpack -d unpacked out/*.whl\n"
                  "for file in unpacked/*/demo/*.co; do cmp a0.co \"$file\"; done");
  }
  sh("${RESTEP_PYTHON:-/usr/bin/python3} -m pip install -q --no-index --no-compile --target site "
     "out/*.whl\n"
     "cmp a0.co site/demo/z.co");
}

TEST_F(Archives, VerifyNoticesAStaleRecord) {
  sh("forms wheel in.whl b0.co; cp in.whl stale.whl; mkdir demo; cp a0.co demo/z.co\n"
     "cp a0.co 'demo/a, \"b\" é.co'; ${RESTEP_PYTHON:-/usr/bin/python3} -c '"
     "import zipfile; old = zipfile.ZipFile(\"in.whl\"); new = zipfile.ZipFile(\"stale.whl\", "
     "\"w\")\n"
     "for n in old.namelist(): new.writestr(n, open(n, \"rb\").read() if n.endswith(\".co\") "
     "else old.read(n))\nnew.close()'");
  EXPECT_THAT(expect(1, "restep verify in.whl stale.whl"), HasSubstr("RECORD' has stale hashes"));
}

TEST_F(Archives, TarKeepsOrderModesOwnersAndTimes) {
  makeTree();
  for (std::string flags : {"--format=gnu", "--format=pax -z", "-j", "-J", "--zstd"}) {
    sh("tar --owner=someone:1234 --mtime=2020-01-02 " + flags + " -cf in.tar tree");
    rewriteWell("in.tar", "out.tar");
    const std::string withoutSizes = " --full-time | awk '{ $3 = \"\"; print }'";
    EXPECT_EQ(sh("tar -tvf out.tar" + withoutSizes), sh("tar -tvf in.tar" + withoutSizes));
    sh("rm -rf x; mkdir x; tar -C x -xf out.tar; restep verify tree x/tree\n"
       "cmp a0.co x/tree/usr/lib/twin; cmp {.,x}/tree/usr/é*");
  }
  sh("tar --format=v7 -cf old.tar b0.co; forms named tar sized.tar b0.co b0.co");
  for (std::string name : {"old.tar", "sized.tar"}) {
    rewriteWell(name, "out.tar");
    sh("tar -xOf out.tar | cmp a0.co");
  }
}

TEST_F(Archives, SingleFilesUnderEachCompression) {
  for (std::string tool : {"gzip", "bzip2", "xz", "zstd"}) {
    // In two streams, as the parallel compressors write.
    sh("(head -c 1000 b0.co | " + tool + "; tail -c +1001 b0.co | " + tool + ") > in");
    rewriteWell("in", "out");
    sh(tool + " -dc < out | cmp a0.co");
  }
  const std::string zlib = "python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.";
  sh(zlib + "compress(sys.stdin.buffer.read()))' < b0.co > in");
  rewriteWell("in", "out");
  sh(zlib + "decompress(sys.stdin.buffer.read()))' < out | cmp a0.co");

  EXPECT_EQ(sh("touch -d @1000000000 b0.co; gzip -k b0.co; restep rewrite b0.co.gz -o new.gz >&2\n"
               "rm b0.co; gunzip -N new.gz; stat -c %Y b0.co"),
            "1000000000\n");
}

TEST_F(Archives, FormatsNestAndAMemberCanBeExcluded) {
  write("bundle", makeBundle(unsafeObject(), {"-compress"}));
  write("native/refused.co", refusedObject());
  sh("forms wheel in.whl bundle; tar -czf in.tgz in.whl; zip -q in.zip in.tgz");
  rewriteWell("in.zip", "out.zip");
  EXPECT_THAT(expect(1, "restep check in.zip --json"), HasSubstr("in.tgz: in.whl: demo/z.co: hip"));

  sh("tar -cf mixed.tar native b0.co");
  expectRejected(3, "mixed.tar", "native/refused.co");
  EXPECT_THAT(sh("restep rewrite mixed.tar --in-place --exclude native\n"
                 "tar -xOf mixed.tar native/refused.co | cmp native/refused.co\n"
                 "restep check mixed.tar --exclude native --strict"),
              AllOf(HasSubstr("1 excluded path"), Not(HasSubstr("safe"))));
}

TEST_F(Archives, AMemberLargerThanASpoolsMemory) {
  sh("head -c 40M /dev/zero > zeros; tar -cf - zeros b0.co | zstd -1 > in\n"
     "restep rewrite in -o out; restep verify in out; tar -xOf out b0.co | cmp a0.co\n"
     "tar -xOf out zeros | cmp zeros");
  EXPECT_THAT(shell("TMPDIR=nowhere restep check in").err, HasSubstr("TMPDIR"));
}

TEST_F(Archives, DpkgInstallsAndVerifiesADeb) {
  SKIP_WITHOUT("dpkg-deb");
  makeTree();
  for (std::string flags : {"-Zxz", "-Zgzip", "-Zzstd", "-Znone"}) {
    makeDeb("in.deb", flags);
    rewriteWell("in.deb", "out.deb");
    EXPECT_EQ(sh(R"(rm -rf root; mkdir -p root/var/lib/dpkg/{info,updates}
                    touch root/var/lib/dpkg/status; PATH=$PATH:/usr/sbin:/sbin
                    dpkg --root=$PWD/root --force-not-root --log=log -i out.deb >&2
                    cmp a0.co root/usr/lib/twin; dpkg --root=$PWD/root --verify demo)"),
              "");
  }
  sh("ar x out.deb data.tar; cp in.deb stale.deb; ar r stale.deb data.tar");
  EXPECT_THAT(expect(1, "restep verify in.deb stale.deb"), HasSubstr("stale hashes"));
}

TEST_F(Archives, WhatIsSignedOrHashedWholeIsCheckedAndRefused) {
  SKIP_WITHOUT("dpkg-deb");
  makeTree();
  makeDeb("signed.deb", "-Zgzip");
  sh(R"(echo signature | tee _gpgorigin > detached.tar.asc; ar r signed.deb _gpgorigin
        tar -cf detached.tar b0.co; forms wheel signed.whl b0.co signed
        echo {} > metadata.json; tar --zstd -cf pkg-demo.tar.zst b0.co
        zip -q0 demo.conda metadata.json pkg-demo.tar.zst
        mkdir info; echo {} > info/index.json; tar -cjf conda.tar.bz2 info b0.co)");
  std::vector<std::string> names = {"signed.deb", "signed.whl", "detached.tar", "demo.conda",
                                    "conda.tar.bz2"};
  // conda-forge's rpm cannot be installed beside its ROCr.
  if (llvm::sys::findProgramByName("rpmbuild")) {
    sh(R"(printf '%s\n' 'Name: demo' 'Version: 1' 'Release: 1' 'Summary: demo' 'License: MIT' \
          'AutoReqProv: no' %description %install "cp $PWD/b0.co %{buildroot}" %files /b0.co > spec
        rpmbuild --quiet -D "_topdir $PWD/rpm" -D "_dbpath $PWD/db" -D '__os_install_post %nil' \
          -bb spec; mv rpm/RPMS/*/*.rpm demo.rpm; head -c -100 demo.rpm > cut.rpm)");
    expectRejected(2, "cut.rpm", "cut short");
    names.emplace_back("demo.rpm");
  }
  for (const std::string &name : names) {
    expect(1, "restep check " + name);
    expect(1, "restep verify " + name + " " + name);
    expectRejected(3, name, "rewrite what it installs");
  }
}

TEST_F(Archives, OnesThatAreCutShortOrDamagedAreBadInput) {
  SKIP_WITHOUT("dpkg-deb");
  makeTree();
  makeDeb("in.deb", "-Zxz");
  sh("forms wheel in.whl b0.co; tar -cf in.tar b0.co other.co\n"
     "for tool in gzip bzip2 xz zstd; do $tool -k in.tar; done");
  for (std::string name :
       {"in.whl", "in.tar", "in.tar.gz", "in.tar.bz2", "in.tar.xz", "in.tar.zst", "in.deb"}) {
    sh("head -c $(($(stat -c %s " + name + ") / 2 - 9)) " + name + " > cut." + name);
    expectRejected(2, "cut." + name, "cut short");
  }
  sh("printf xxxx | dd of=in.tar.gz bs=1 seek=$(($(stat -c %s in.tar.gz) - 8)) conv=notrunc\n"
     "forms wheel stored.whl b0.co stored; sed -i 's/amdhsa.version/amdhsa.versioN/' stored.whl");
  expectRejected(2, "in.tar.gz", "damaged");
  expectRejected(2, "stored.whl", "checksum");
}

TEST_F(Archives, AStubDoesNotFailTheTreeAroundIt) {
  sh("mkdir tree; zip -q0 in.zip other.co; tar -cf in.tar other.co; cp a0.co tree\n"
     "head -c 100 in.zip > tree/zip; head -c 516 in.tar > tree/tar");
  EXPECT_EQ(jsonAt(expect(0, "restep check tree --json"), "left_out/unopened"), "2");
  expectRejected(2, "tree/zip", "cut short");
  expectRejected(2, "tree/tar", "cut short");
}

TEST_F(Archives, ANameThatLeadsOutIsBadInput) {
  for (std::string kind : {"zip", "tar"}) {
    sh("mkdir -p in; forms named " + kind + " in/" + kind + " a/../../x b0.co");
    expectRejected(2, "in/" + kind, "'a/../../x' leads out of the archive");
    sh("test ! -e x");
  }
}

TEST_F(Archives, BombsAreStoppedEarly) {
  sh("head -c 64M /dev/zero | zstd -1 > part; for n in {1..1000}; do echo part; done |\n"
     "xargs cat > bomb.zst");
  expectRejected(2, "bomb.zst", "decompression bomb");
  // The directory says that its member has 3 GiB.
  sh("zip -q bomb.zip b0.co");
  ByteVector zip = read("bomb.zip");
  store<uint32_t>(&zip[asText(zip).rfind("PK\1\2") + 24], 3u << 30);
  write("bomb.zip", zip);
  expectRejected(2, "bomb.zip", "the limit");
  sh("cp b0.co deep; for n in {1..17}; do gzip < deep > next; mv next deep; done");
  expectRejected(2, "deep", "nested more than 16 deep");
}

TEST_F(Archives, WhatCannotBeOpenedWithinOneIsCounted) {
  sh("zip -q -P secret locked.zip b0.co; (gzip < a0.co; echo more) > trailed.gz\n"
     "truncate -s 1M holes; cat b0.co >> holes; tar -cSf sparse.tar holes\n"
     "tar -cf first.tar a0.co; gzip -k b0.co; tar -cf - b0.co.gz | cat first.tar - > joined.tar\n"
     "(echo '#!/bin/sh'; cat locked.zip) > installer");
  for (std::string name : {"locked.zip", "trailed.gz", "sparse.tar", "joined.tar", "installer"})
    EXPECT_EQ(jsonAt(expect(3, "restep check --strict --json " + name), "left_out/unopened"), "1")
        << name;
}

} // namespace
} // namespace restep::testing
