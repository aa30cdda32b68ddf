# Short names for what CMake does. Where the dependencies are installed, plain CMake works too.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local

# The dependencies are the `system`'s, or from `conda`-forge in the build folder, which makes the
# build portable. A folder stays with what it has. pip, which makes `runtime`, installs no packages.
ifndef DEPS
DEPS := $(if $(wildcard $(BUILD)/conda),conda,$(if $(wildcard $(BUILD)/CMakeCache.txt),system,$\
        $(shell scripts/install-deps --$(if $(filter runtime,$(MAKECMDGOALS)),present,choose))))
endif
INSTALL_DEPS = scripts/install-deps
ifeq ($(DEPS),conda)
CONDA = $(abspath $(BUILD))/conda
INSTALL_DEPS += --conda $(CONDA)
DEPS_FLAGS = -DRESTEP_CONDA=$(CONDA)
export PATH := $(CONDA)/bin:$(PATH)
export CC := $(CONDA)/bin/clang
export CXX := $(CONDA)/bin/clang++
export LLVM_BIN := $(CONDA)/bin
export RESTEP_PYTHON := $(CONDA)/bin/python3
endif

.PHONY: all configure deps runtime test lint install package dist test-dist test-clone clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

# Plain `make` installs nothing.
configure:
	@$(INSTALL_DEPS) $(if $(filter-out all configure,$(MAKECMDGOALS)),,--check)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(DEPS_FLAGS) $(CMAKE_FLAGS)

deps:
	@$(INSTALL_DEPS)

runtime: DEPS_FLAGS += -DBUILD_TESTING=OFF -DCMAKE_INSTALL_LIBDIR=lib
runtime: configure
	cmake --build $(BUILD) -j $(JOBS) --target runtime

test: all
	@$(INSTALL_DEPS) --test
	RESTEP_TEST_FILES=$(abspath $(BUILD))/test-files \
	  ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

lint: all
	@scripts/install-deps --lint
	BUILD=$(BUILD) scripts/lint

# With ROCR_HOOK_DIR=/opt/rocm/lib, the ROCr in that folder loads the hook in every process.
install: all
	DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"
ifdef ROCR_HOOK_DIR
	packaging/link-rocr-hook $(BUILD)/install_manifest.txt "$(DESTDIR)$(ROCR_HOOK_DIR)"
endif

package: all
	cmake --build $(BUILD) --target package

# The portable packages: see docs/api.md.
DIST ?= dist
ifeq ($(DEPS),conda)
dist: configure
	cmake --build $(BUILD) -j $(JOBS) --target shipped
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/dist
	mkdir -p $(DIST)
	cp $(BUILD)/dist/restep*.tar.gz $(BUILD)/dist/restep*.deb $(DIST)
	python3 -B packaging/wheel_backend.py $(BUILD) $(DIST)

test-dist: dist
	tests/package/from-dist $(DIST) $(CONDA)
else
dist test-dist:
	$(MAKE) $@ DEPS=conda BUILD=$(BUILD)/portable
endif

test-clone:
	tests/package/from-clone

clean:
	rm -rf $(BUILD)

# The benchmarks: see docs/performance.md. ONLY names the groups to run.
CORPUS ?= $(BUILD)/corpus
BENCH_WORK ?= $(BUILD)/bench/work
BENCH = PYTHONPATH=bench python3 -B -m restep_bench --build $(BUILD) --corpus $(CORPUS) \
        --work $(BENCH_WORK) $(if $(AITER),--aiter $(AITER))

.PHONY: corpus bench bench-docs

corpus:
	@test -e $(CORPUS)/library-mixed.co || bench/corpus/build $(CORPUS)

bench: all corpus
	@$(BENCH) $(ONLY)

bench-docs: all corpus
	@$(BENCH) --docs docs

# Fuzzing: see docs/fuzzing.md. It starts from the files that `make test` leaves behind.
FUZZ_SECONDS ?= 600

.PHONY: fuzz

fuzz: configure
	@scripts/install-deps --lint
	@test -d $(BUILD)/test-files || $(MAKE) test
	cmake --build $(BUILD) --target fuzzer
	fuzz/run $(BUILD)/fuzz/fuzzer $(BUILD)/test-files $(BUILD)/fuzz/work \
	  $(FUZZ_SECONDS) $(ONLY)

# `restep build` against clang, on generated and on real sources: see docs/build.md.
.PHONY: bench-compiler test-compiler

test-compiler: configure
	cmake --build $(BUILD) -j $(JOBS) --target compiler_test
	$(BUILD)/tests/bin/compiler_test --gtest_also_run_disabled_tests --gtest_filter='*AThousand*'

bench-compiler: all
	@python3 -B bench/compare_stock.py --build $(BUILD) --work $(BENCH_WORK)/compiler $(ONLY)

# The emulator at work: see docs/emulator.md. AITER names a folder with AITER's kernels.
.PHONY: demo test-corpus

demo: configure
	@cmake --build $(BUILD) -j $(JOBS) --target restep
	@examples/demo $(BUILD)/bin/restep $(BUILD)/demo

test-corpus: configure corpus
	cmake --build $(BUILD) -j $(JOBS) --target corpus_test generated_test
	CORPUS=$(CORPUS) AITER=$(AITER) $(BUILD)/tests/bin/corpus_test
	CORPUS=$(CORPUS) $(BUILD)/tests/bin/generated_test --gtest_also_run_disabled_tests \
	  --gtest_filter='*OfRealObjects*'

# Rewrites and verifies every object of the corpus and of AITER, in both layouts and both forms.
.PHONY: test-real test-long test-threads rules-doc

test-real: all corpus
	tests/corpus/rewrite-all $(BUILD)/bin/restep $(CORPUS) $(AITER)

# Generated OpenCL and HIP programs, before and after.
PROGRAMS ?= 3000

test-long: all
	RESTEP_SEEDS=$(PROGRAMS) $(BUILD)/tests/bin/generated_programs_test

# The rewriter and the verifier under ThreadSanitizer: many objects at once, and one on many threads.
THREADS = $(BUILD)/threads

test-threads: corpus
	$(MAKE) configure BUILD=$(THREADS) CMAKE_FLAGS="-DRESTEP_SANITIZE=thread -DBUILD_TESTING=OFF"
	cmake --build $(THREADS) -j $(JOBS) --target restep
	for input in $(CORPUS)/library-mixed.co $(CORPUS) $(AITER); do for layout in relocate preserve; do \
	  rm -rf $(THREADS)/output && TSAN_OPTIONS=halt_on_error=1 $(THREADS)/bin/restep rewrite $$input \
	    -o $(THREADS)/output --layout $$layout --jobs 4 --exclude .work >/dev/null || exit; \
	done; done

rules-doc: all
	{ echo '```'; $(BUILD)/bin/restep rules; echo '```'; } | \
	  sed -i -e '/^<!-- rules:/,/^<!-- end of rules/{//!d}' -e '/^<!-- rules:/r /dev/stdin' docs/rules.md
