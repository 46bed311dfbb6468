# `make demo` and `make test` set up what they need, and each is all that a fresh Debian machine has to run.

PYTHON ?= python3
BIN := .venv/bin
SCORER := ../shared/acceptance/score.py
export WHOTALKS_MODELS := $(CURDIR)/.cache/models

TEST_PACKAGES := build-essential python3-dev portaudio19-dev ffmpeg espeak-ng openssl procps \
	mosquitto mosquitto-clients pulseaudio pulseaudio-utils libasound2-plugins \
	chromium fontconfig fonts-dejavu-core fonts-noto-cjk libfribidi0 shellcheck systemd \
	python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-good

COMPILER_PACKAGES := gcc libc6-dev python3-dev
BUILT_FROM := pyproject.toml setup.py $(shell find edge -name '*_kernel.py' -o -name '*.pxd')
# pip skips this for an editable install. Where Python may not write bytecode, each start would take half as long again.
BYTECODE := $(BIN)/python -m compileall -q edge

.PHONY: demo test lint docs clip packages compiler
.NOTPARALLEL:

demo: .venv/installed
	$(BIN)/whotalks demo

test: packages lint
	$(BIN)/python scripts/models_for_tests.py
	$(BIN)/pytest -n 2 --dist worksteal
ifneq ($(wildcard $(SCORER)),)
	$(BIN)/python $(SCORER) --program $(BIN)/whotalks --check accuracy table
endif

lint: .venv/installed-dev .venv/numpy-types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	PYTHONPATH=.venv/numpy-types $(BIN)/mypy

docs: .venv/installed
	$(BIN)/python scripts/config_reference.py > docs/config.md.new
	mv docs/config.md.new docs/config.md

clip: .venv/installed-dev
	$(BIN)/pip install --quiet piper-tts==1.8.0 huggingface_hub
	$(BIN)/python scripts/demo_clip/make.py

# Trials are too long for `make test`. docs/ gives their results.
TRIAL := PYTHONPATH=tests $(BIN)/python tests/trials

trial-detectors: .venv/installed-dev
	$(TRIAL)/detector_recall.py

trial-package: .venv/installed-dev
	$(TRIAL)/package.py

trial-people: .venv/installed-dev
	$(TRIAL)/print_margins.py
	$(TRIAL)/naming.py
	$(TRIAL)/store_kills.py

trial-evaluate: .venv/installed-dev
	$(TRIAL)/evaluate_scenes.py
	$(TRIAL)/evaluate_conversations.py

trial-spread: .venv/installed-dev
	$(TRIAL)/spread.py

LATENCY := $(TRIAL)/live_latency.py ../shared/scenes/table.mkv ../shared/scenes/table.toml --microphone

trial-live: .venv/installed-dev
	$(TRIAL)/live_recovery.py
	$(LATENCY)
	$(LATENCY) --quiet
	$(LATENCY) --cores 0.25

trial-echo: .venv/installed-dev
	$(TRIAL)/echo.py ../shared
	$(TRIAL)/lips_over_own_voice.py ../shared

trial-addressed: .venv/installed-dev
	$(TRIAL)/addressed.py ../shared

# Pipecat brings 450 MB of packages, so it gets an environment of its own.
trial-voice-agent: packages
	$(PYTHON) -m venv --clear .cache/voice-agent
	.cache/voice-agent/bin/pip install --quiet --disable-pip-version-check . 'pipecat-ai==1.15.*'
	PYTHONPATH=tests:docs/examples .cache/voice-agent/bin/python tests/trials/voice_agent.py

trial-integration: .venv/installed-dev
	$(TRIAL)/integration.py

trial-transcript: .venv/installed
	$(BIN)/pip install --quiet transformers torch
	$(BIN)/python docs/examples/transcript.py edge/whotalks/demo/clip.mkv edge/whotalks/demo/clip.toml

trial-page: .venv/installed-dev
	$(TRIAL)/page_cost.py

trial-speed: .venv/installed-dev
	$(BIN)/python $(SCORER) --program $(BIN)/whotalks --check cost

trial-endurance: .venv/installed-dev
	$(TRIAL)/year.py
	$(TRIAL)/soak.py

trial-learning: .venv/installed-dev
	$(BIN)/python ../shared/acceptance/render.py tests/trials/unseen_scenes.toml ../shared/data .cache/unseen
	$(BIN)/python $(SCORER) --program $(BIN)/whotalks --scenes .cache/unseen --check accuracy

trial-casts: .venv/installed-dev
	$(BIN)/python ../shared/acceptance/render.py tests/trials/other_casts.toml ../shared/data .cache/casts
	for scene in .cache/casts/[!o]*[0-9].mkv; do \
		$(BIN)/python ../shared/acceptance/mishaps.py $$scene .cache/casts masks edge || exit; \
	done
	$(BIN)/python $(SCORER) --program $(BIN)/whotalks --scenes .cache/casts

trial-steering: .venv/installed-dev
	$(TRIAL)/steering_head.py
	$(TRIAL)/steering_ptz.py
	$(TRIAL)/framing.py
	$(TRIAL)/framed_latency.py

# These two need root.
trial-install: .venv/installed-dev
	scripts/apt-install debootstrap systemd-container
	$(TRIAL)/install.py

trial-aarch64: .venv/installed-dev
	scripts/apt-install debootstrap qemu-user-static gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	$(TRIAL)/aarch64.py

packages:
	@scripts/apt-install $(TEST_PACKAGES)

compiler:
	@command -v cc >/dev/null && $(PYTHON) -c 'import os, sysconfig as s; os.stat(s.get_path("include") + "/Python.h")' \
		2>/dev/null || scripts/apt-install $(COMPILER_PACKAGES)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("whotalks needs Python 3.11 or later")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/apt-install python3-venv
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILT_FROM) | compiler $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(BYTECODE)
	@touch $@

.venv/installed-dev: $(BUILT_FROM) | packages $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BYTECODE)
	@touch $@ .venv/installed

# NumPy's annotations change with each release, so every Python is checked against the same ones.
.venv/numpy-types: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-deps --only-binary :all: \
		--python-version 3.11 --target $@ numpy==1.26.4
