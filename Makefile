# Each target installs what it needs. CMakeLists.txt does the building.

# Big environments live outside the checkout, so that every clone reuses them.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/feedline-dev
VENV := $(TOOLS)/venv
ENGINES := $(TOOLS)/engines
GGML := $(TOOLS)/ggml
VERSIONS := $(TOOLS)/versions
ARM64 := $(TOOLS)/arm64
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

# Builds with the same flags share their objects, in this checkout and across clones.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_NOHASHDIR ?= true
export CMAKE_C_COMPILER_LAUNCHER ?= $(shell command -v ccache)

# A folder's name reaches the scripts as typed, whatever it holds.
override DATA := $(value DATA)
export DATA

# $(call build,FOLDER,CMAKE_OPTIONS)
build = cmake -S . -B $(1) $(2) --log-level=WARNING && cmake --build $(1) --parallel $(JOBS)

# $(call test,FOLDER,CMAKE_OPTIONS,LAUNCHER,PYTEST_OPTIONS). Many tests wait for a server or a timeout, so more of them
# run than there are cores.
test = $(call build,$(1),-DFEEDLINE_TESTS=ON $(2)) && $(3) $(1)/bin/feedline_tests --jobs $(JOBS) --timeout 300 && \
	FEEDLINE_BUILD=$(1) $(3) "$(VENV)/bin/python" -m pytest -q -n $$(($(JOBS) + $(JOBS) / 2 + 1)) --dist loadgroup --no-loadscope-reorder $(4)

# $(call sanitize,FOLDER,SANITIZERS,LEFT_OUT). A sanitized library cannot be loaded into an ordinary Python.
sanitize = $(call test,$(1),-DFEEDLINE_WERROR=ON -DFEEDLINE_SANITIZE=$(2),$(FIXED_ADDRESSES),\
	$(addprefix --ignore tests/,python test_install.py test_wheel.py test_layout.py test_generated.py $(3)))

# ThreadSanitizer is slow, and the random jobs run this code on many threads too.
TSAN_LEAVES_OUT = $(if $(FEEDLINE_THOROUGH),,ops formats readers writers cli cache_admin)

MAKEFLAGS += --no-print-directory
.PHONY: all demo test test-asan test-tsan test-engines fuzz coverage lint format bench install clean test-tools ggml generated wheel
.PHONY: test-clang test-aarch64 test-sources deb versions minio test-stores

all:
	@scripts/install_packages.sh build
	@$(call build,build)

demo: all
	@scripts/demo.sh build/bin "$$DATA"

test-tools:
	@scripts/install_packages.sh build python test deb
	@scripts/make_venv.sh "$(VENV)" tests/requirements.txt

# Releases that the tests need beside the system's. It prints where they are.
versions: minio
	@for minor in 11 12 14; do \
		"$(VENV)/bin/python" scripts/install_conda.py "$(VERSIONS)/python3.$$minor" "python 3.$$minor.*" python-gil numpy || exit; done
	@"$(VENV)/bin/python" scripts/install_conda.py "$(VERSIONS)/isa-l" "isa-l >=2.32"
	@echo "$(VERSIONS)"

# The object store that the tests read from. It prints where the program is.
minio: test-tools
	@"$(VENV)/bin/python" scripts/install_conda.py "$(VERSIONS)/minio" minio-server
	@echo "$(VERSIONS)/minio/bin/minio"

test: versions
	$(call test,build,-DFEEDLINE_PYTHON=ON)

test-asan: minio
	$(call sanitize,build/asan,address$(comma)undefined)

# By default each program that still has a thread, such as one for connections, would sleep for a second at exit.
test-tsan: export TSAN_OPTIONS += atexit_sleep_ms=0
test-tsan: minio
	$(call sanitize,build/tsan,thread,$(TSAN_LEAVES_OUT))

# `make test` skips these unless it runs as root, since they make a network namespace.
test-stores: minio
	$(call build,build,-DFEEDLINE_PYTHON=ON)
	unshare -Urn "$(VENV)/bin/python" -m pytest -q tests/stores tests/python/test_stores.py

test-clang: minio
	@scripts/install_packages.sh clang
	$(call test,build/clang,-DCMAKE_C_COMPILER=clang -DFEEDLINE_WERROR=ON -DFEEDLINE_PYTHON=ON,,--ignore tests/test_wheel.py)

test-aarch64: all test-tools
	@scripts/install_packages.sh aarch64
	@scripts/make_sysroot.sh "$(ARM64)" arm64 $$(awk '/^build .*-dev / { print $$2 }' scripts/install_packages.sh)
	$(call build,build/aarch64,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_SYSROOT="$(ARM64)" -DFEEDLINE_WERROR=ON)
	QEMU_LD_PREFIX="$(ARM64)" PYTHONPATH=tests "$(VENV)/bin/python" -m pytest -q -n $(JOBS) -p aarch64.twin \
		tests/aarch64 tests/ops tests/pipeline/test_orders.py tests/pipeline/test_samplers.py

test-sources: all test-tools
	@scripts/install_packages.sh git
	"$(VENV)/bin/python" -m pytest -q -m source_build tests/test_wheel.py

fuzz: test-tools
	@scripts/install_packages.sh clang fuzz
	$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DFEEDLINE_SANITIZE=address$(comma)undefined$(comma)fuzzer-no-link)
	FEEDLINE_BUILD=build/fuzz $(FIXED_ADDRESSES) "$(VENV)/bin/python" -m pytest -q -rP -n $(JOBS) tests/fuzz

coverage: test-tools
	@scripts/install_packages.sh clang fuzz coverage
	rm -rf build/coverage/counts
	$(call test,build/coverage,$(COUNTING),,--ignore-glob 'tests/test_*.py')
	@scripts/report_coverage.sh build/coverage

# The counters are atomic and lie in a mapped file, so that racing threads and killed processes count too.
COUNTING = -DFEEDLINE_PYTHON=ON -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -fcoverage-mapping \
	-fprofile-instr-generate=$(CURDIR)/build/coverage/counts/%m%c.profraw -fprofile-update=atomic -Qunused-arguments -mllvm -runtime-counter-relocation"

ggml: test-tools
	@"$(VENV)/bin/python" scripts/install_conda.py "$(GGML)" "llama.cpp ==9222 cpu*"

test-engines: ggml
	@scripts/install_packages.sh engines
	@scripts/make_venv.sh "$(ENGINES)" tests/engines/requirements.txt
	$(call build,build,-DFEEDLINE_PYTHON=ON -DFEEDLINE_GGML="$(GGML)")
	"$(ENGINES)/bin/python" -m pytest -q -n $(JOBS) tests/engines

format: generated

# What is made from the parameter tables.
generated: test-tools
	@$(call build,build,-DFEEDLINE_PYTHON=ON)
	build/bin/feedline ops --json > build/ops.json
	python3 scripts/make_ops_page.py < build/ops.json > build/made && mv build/made docs/ops.md
	python3 scripts/make_job_schema.py < build/ops.json > build/made && mv build/made configs/job.schema.json
	for module in vision transforms; do PYTHONPATH=build/python "$(VENV)/bin/python" scripts/make_stubs.py $$module \
		> build/stub && mv build/stub python/feedline/$$module.pyi || exit; done

lint format: ggml
	@scripts/install_packages.sh lint git
	@cmake -S . -B build -DFEEDLINE_TESTS=ON -DFEEDLINE_PYTHON=ON -DFEEDLINE_GGML="$(GGML)" --log-level=WARNING
	scripts/lint.sh $@ "$(VENV)/bin" "$(TOOLS)/tidy"

bench: test-tools
	@scripts/install_packages.sh bench
	@$(call build,build) && cmake --build build --target bench_floors bench_slow_open
	"$(VENV)/bin/python" bench/compare.py "$$DATA" --tools "$(TOOLS)"

wheel:
	@scripts/install_packages.sh build python
	@scripts/make_venv.sh "$(TOOLS)/wheel" scripts/wheel_requirements.txt
	@scripts/make_wheel.sh "$(TOOLS)/wheel/bin"

deb: all
	@scripts/install_packages.sh deb
	cpack --config build/CPackConfig.cmake -B build/deb

install: all
	cmake --install build --prefix "$(PREFIX)"

clean:
	rm -rf build build-wheel

comma := ,
# The sanitizers of older compilers cannot cope with the wide address randomization of newer kernels.
FIXED_ADDRESSES = setarch $(shell uname -m) --addr-no-randomize
