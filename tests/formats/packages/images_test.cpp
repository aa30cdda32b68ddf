// Container images, as folders and as tar files.
#include "fixture.h"
#include "harness/tools.h"

namespace restep::testing {
namespace {

using namespace ::testing;

class Images : public PackageTest {
protected:
  /// `oci` has two layers, of which the second needs a fix.
  void SetUp() override {
    SKIP_WITHOUT("umoci");
    PackageTest::SetUp();
    sh(R"(mkdir -p base/etc top/opt; echo text > base/etc/text; cp b0.co top/opt/k.co
          umoci init --layout oci; umoci new --image oci:v1
          for layer in base top; do
            tar -C $layer -cf $layer.tar .; umoci raw add-layer --image oci:v1 $layer.tar
          done; umoci gc --layout oci)");
  }

  /// skopeo tests every digest and size, and umoci every diff ID.
  void expectToolsAccept(const std::string &image, const std::string &code = "a0.co") const {
    sh("rm -rf copy bundle; skopeo --insecure-policy copy -q " + image +
       " oci:copy:v1\n umoci unpack --rootless --image copy:v1 bundle\n"
       "cmp base/etc/text bundle/rootfs/etc/text; cmp bundle/rootfs/opt/k.co " +
       code);
  }
};

TEST_F(Images, AnOciLayoutAsAFolderAndAsATar) {
  rewriteWell("oci", "out");
  expectToolsAccept("oci:out:v1");
  sh("tar -C oci -cf in.tar .; tar -czf in.tgz oci");
  rewriteWell("in.tar", "out.tar");
  expectToolsAccept("oci-archive:out.tar:v1");
  rewriteWell("in.tgz", "out.tgz");
  sh("mkdir x; tar -C x -xf out.tgz; diff -r out x/oci\n"
     "restep rewrite oci --in-place; diff -r oci out");
}

TEST_F(Images, WhatDockerSaves) {
  sh("skopeo --insecure-policy copy -q oci:oci:v1 docker-archive:in.tar:demo:v1");
  rewriteWell("in.tar", "out.tar");
  expectToolsAccept("docker-archive:out.tar");
  sh("mkdir x; tar -C x -xf out.tar; test -z \"$(find x -xtype l)\"");

  // Docker itself has each layer as ID/layer.tar.
  sh(R"(mkdir saved; tar -C saved -xf in.tar; chmod -R u+w saved; cd saved
        for link in */layer.tar; do
          layer=$(basename $(readlink $link)); mv $layer $link; sed -i "s|$layer|$link|" manifest.json
        done)");
  rewriteWell("saved", "out");
  sh("restep rewrite saved --in-place; diff -r saved out; cd saved; tar -cf ../saved.tar *");
  expectToolsAccept("docker-archive:saved.tar");
}

TEST_F(Images, VerifyNoticesAStaleSize) {
  sh("restep rewrite oci -o out; sed -i 's/\"size\":/\"size\":1/' out/index.json\n"
     "(cd oci; tar --sort=name -cf ../in.tar *); restep rewrite in.tar -o out.tar\n"
     "sed -i 's/\"size\":\\(..\\)./\"size\":\\1 /' out.tar");
  EXPECT_THAT(expect(1, "restep verify oci out"), HasSubstr("stale digests"));
  EXPECT_THAT(expect(1, "restep verify in.tar out.tar"), HasSubstr("stale hashes"));
}

TEST_F(Images, AMissingLayerIsNotSafe) {
  sh("restep rewrite oci --in-place\n"
     "for blob in oci/blobs/sha256/*; do ! tar -tf $blob ./etc || rm $blob; done\n"
     "tar -C oci -cf oci.tar .");
  for (std::string name : {"oci", "oci.tar"})
    EXPECT_THAT(expect(3, "restep check --strict " + name), HasSubstr("but does not hold"));
}

TEST_F(Images, ASignedImageAndASingleBlobAreRefused) {
  EXPECT_THAT(shell("for blob in oci/blobs/sha256/*; do restep rewrite $blob --in-place; done").err,
              HasSubstr("the whole image"));
  sh("forms sign_image oci; tar -C oci -cf oci.tar .");
  expectRejected(3, "oci", "a signed image");
  expectRejected(3, "oci.tar", "a signed image");
}

TEST_F(Images, AfterAKillAtAnyStepTheImageIsWholeAndTheRunCanBeFinishedAndUndone) {
  sh("mv oci old; restep rewrite old -o new");
  for (std::string step : {"rename:when=5", "rename:when=7", "rename:when=9", "rename:when=10",
                           "unlink:when=1", "unlink:when=3"}) {
    SCOPED_TRACE(step);
    const std::string rewrite = "restep rewrite oci --in-place -j 1 --keep-originals kept";
    sh("rm -rf oci kept; cp -a old oci");
    expect(137, "strace -o log -e inject=" + step + ":signal=KILL " + rewrite + "; exit $?");
    sh("rm -rf copy; skopeo --insecure-policy copy -q oci:oci:v1 oci:copy:v1");
    sh(rewrite + "; diff -r oci new; restep undo kept; diff -r oci old");
  }
}

TEST_F(Images, UndoLeavesAnImageThatHasChangedSince) {
  EXPECT_THAT(sh("restep rewrite oci --in-place --keep-originals kept\n"
                 "umoci tag --image oci:v1 v2; restep undo kept"),
              HasSubstr("0 files put back"));
  expectToolsAccept("oci:oci:v2");
}

} // namespace
} // namespace restep::testing
