# Short names for what CMake does. Where the dependencies are installed, plain CMake works too.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local

.PHONY: all configure test lint install package test-clone clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@scripts/install-deps
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

test: all
	@scripts/install-deps --test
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

# `restep build` against stock LLVM on real sources: see docs/build.md.
.PHONY: bench-compiler

bench-compiler: all
	@python3 -B bench/compare_stock.py --build $(BUILD) --work $(BENCH_WORK)/compiler $(ONLY)

# The emulator at work: see docs/emulator.md. AITER names a folder with AITER's kernels.
.PHONY: demo test-corpus

demo: configure
	@cmake --build $(BUILD) -j $(JOBS) --target restep
	@examples/demo $(BUILD)/bin/restep $(BUILD)/demo

test-corpus: configure corpus
	cmake --build $(BUILD) -j $(JOBS) --target corpus_test
	CORPUS=$(CORPUS) AITER=$(AITER) $(BUILD)/tests/bin/corpus_test

# The E5M3 pack sequence on all 2^32 inputs, in both readings, and thousands of generated programs.
PROGRAMS ?= 3000

.PHONY: test-long

test-long: all
	RESTEP_SEEDS=$(PROGRAMS) $(BUILD)/tests/bin/generated_programs_test --gtest_also_run_disabled_tests
