# Short names for what CMake does. Where the dependencies are installed, plain CMake works too.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

.PHONY: all configure test lint clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@scripts/install-deps
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

test: all
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

lint: all
	@scripts/install-deps --lint
	BUILD=$(BUILD) scripts/lint

clean:
	rm -rf $(BUILD)
