VENV ?= .venv
# CPU-only PyTorch, unless you ask for another build: make setup TORCH=torch
TORCH ?= torch==2.16.0$(if $(filter Linux,$(shell uname)),+cpu)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

BIN := $(VENV)/bin
COMPILE := --compile-bytecode
PIP = $(BIN)/uv pip install --quiet --python $(VENV) $(COMPILE) -c constraints/python.txt
EXTRAS := train,report,view,ray,mjx,test,dev
# A sourced ROS 2 is used as it is. The wheels must never be installed over one.
ifneq ($(and $(ROS_DISTRO),$(AMENT_PREFIX_PATH)),)
READY := $(VENV)/.ready-sourced
VENV_FLAGS := --system-site-packages
# Its rclpy was built for one version of Python.
PYTHON ?= $(firstword $(notdir $(wildcard $(addsuffix /lib/python3.*,$(subst :, ,$(AMENT_PREFIX_PATH))))) python3)
else
PYTHON ?= $(shell command -v python$(file <.python-version) || echo python3)
READY := $(VENV)/.ready-wheels
EXTRAS := $(EXTRAS),jazzy
PIP += -c constraints/jazzy.txt
endif

.PHONY: setup demo test lint browser bench bench-stops bench-soak bench-robot bench-scores bench-defaults bench-candidates bench-fit bench-maker animation

setup: $(READY)

$(READY): setup.py $(wildcard constraints/*.txt)
	@$(PYTHON) -c 'import sys; (3, 12) <= sys.version_info < (3, 15) or sys.exit("feat_ros needs Python 3.12 to 3.14; set PYTHON=")'
	@[ $@ = $(VENV)/.ready-sourced ] || [ "$$(uname -m)" = x86_64 ] \
	  || { echo "There are no rclpy wheels for $$(uname -m): install ROS 2 Jazzy or Kilted, source it, and run make again."; exit 2; }
	$(PYTHON) -m venv $(VENV_FLAGS) $(if $(filter-out $@,$(wildcard $(VENV)/.ready-*)),--clear) $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints/python.txt uv
	$(PIP) --no-deps '$(TORCH)' 2>/dev/null \
	  || $(PIP) --no-deps --default-index $(TORCH_INDEX) '$(TORCH)' \
	  || echo "That build of PyTorch cannot be had; taking the usual one, which is 3 GB."
	$(PIP) -e '.[$(EXTRAS)]'
	touch $@

demo: setup
	$(BIN)/feat run duration:=20

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The live page is tested in Chromium: the system's if there is one or it can be had, else Playwright's.
browser: setup
	@command -v chromium >/dev/null \
	  || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	  || $(BIN)/playwright install chromium \
	  || echo "No Chromium could be installed; the test of the live page will be skipped."

test: COMPILE :=
test: setup
	$(MAKE) -j 2 --no-print-directory lint browser
	$(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

bench: setup
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-stops bench-soak bench-robot bench-scores bench-defaults bench-candidates bench-fit bench-maker: setup
	$(BIN)/python -m benchmarks.$(@:bench-%=%) $(ARGS)

animation: setup
	$(BIN)/feat evaluate cpo --beside feat_plus --sigma 0.3 --episodes 1 --video docs/cpo_and_feat_plus.gif
	$(BIN)/feat evaluate go2 --sigma 0.3 --joint-friction 0.2 --episodes 1 --seed 4 --video docs/go2.gif
