# Everything that builds and tests restep where Debian 12's packages are not to be had, and the
# toolchain of `make dist`. The sysroot makes the results run with glibc 2.28.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The toolchain.
  - clang-tools =22.1
  - clangxx =22.1
  - cmake
  - libgcc-devel_linux-64 =15
  - libstdcxx-devel_linux-64 =15
  - lld =22.1
  - llvmdev =22.1
  - ninja
  - patchelf
  - python
  - sysroot_linux-64 =2.28
  # What is linked or bundled: see cmake/Portable.cmake.
  - bzip2
  - cli11 <2.5 # Later ones lay out their help in another way, which the man page is made from.
  - libarchive
  - liblzma-devel
  - liblzma-static
  - libopenssl-static
  - libsqlite =*=h0737f62* # The build without ICU.
  - libz3 =4.15
  - openssl
  - zlib
  - zstd-static
  # The tests.
  - auditwheel
  - file
  - git
  - gmock
  - gtest
  - msgpack-python
  - mypy
  - numpy
  - pip
  - pkg-config
  - rocm-comgr
  - rocr-runtime >=6
  - skopeo
  - sqlite
  - strace
  - time
  - unzip
  - wheel
  - xz
  - zip
